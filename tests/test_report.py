from xml.etree import ElementTree

import pytest

from echoform.hands.pictures import confusion_figure
from echoform.view.report import Picture, figure_svg


@pytest.mark.filterwarnings("error")
def test_names_in_a_figure_stay_text_in_any_script():
    names = ["拳头", "हथेली", "<script>a</script>", "$5 & $6"]
    svg = figure_svg(confusion_figure({name: dict.fromkeys(names, 1) for name in names}))
    assert set(names) <= {text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")}
    ElementTree.fromstring(figure_svg(confusion_figure({"a\x01": {"a\x01": 1}})))
    assert Picture(svg, "").address.startswith("data:image/svg+xml;")
