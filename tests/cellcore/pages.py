"""Reading a page without a browser."""

import json
import re
from xml.etree import ElementTree

MARKUP = '</script><script>window.ran=1</script><img src=x onerror=window.ran=1>"$title'


def data_of(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text(encoding="utf-8"))[1])


def marks_in(svg):
    """The tip of each mark that leads to rows, with their numbers."""
    marks = ElementTree.fromstring(svg).iterfind("*[@data-rows]")
    return {mark.findtext("title"): [int(row) for row in mark.get("data-rows").split(",")] for mark in marks}


def charts_in(path, title):
    """The drawings of the charts of that title that the page opens with."""
    return re.findall(rf"<h3>{title}</h3>.*?(<svg.*?</svg>)", path.read_text(encoding="utf-8"))
