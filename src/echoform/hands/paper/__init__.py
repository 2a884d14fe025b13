"""The three models of "mm-Wave Radar Hand Shape Classification Using Deformable Transformers"."""
