"""The one page layout: headline figures, charts, pictures, a table, and how they came about."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from html import escape
from pathlib import Path
from string import Template
from typing import Any

from cellcore.report.picture import FOLDER, Picture, read_picture
from cellcore.report.svg import Chart, element
from cellcore.tables import Row

TEMPLATES = Path(__file__).parent / "templates"
STYLES = ("page", "charts", "viewer")
SCRIPTS = ("dom", "pictures", "marks", "stage", "viewer", "search", "table", "gallery", "charts", "page")
MOST_EMBEDDED, EMBEDDED_BYTES = 8, 5_000_000  # pictures inside the page, which should fit in an email
MOST_SIDE_BY_SIDE = 4  # charts of one family; more share a place, with a menu


@dataclass(frozen=True, kw_only=True)
class Case:
    """One image."""

    name: str
    flag: str = ""  # "failed", "wrong" or "doubtful", in the order in which the table lists them
    headline: str = ""  # its result, in a few characters
    note: str = ""
    rows: Sequence[Row]
    picture: str | None = None  # the path of its file, from the page's folder


@dataclass(frozen=True)
class Card:
    name: str
    value: str
    rows: Sequence[int] = ()  # to which it leads


@dataclass(frozen=True, kw_only=True)
class Page:
    """Cards and charts number the table's rows from 0, through all cases."""

    title: str
    about: Mapping[str, str] = field(default_factory=dict)  # program, date, input, model and the like
    command: str = ""
    cards: Sequence[Card] = ()
    warnings: Sequence[str] = ()
    charts: Sequence[Chart] = ()
    columns: Sequence[str]
    meanings: Mapping[str, str] = field(default_factory=dict)  # of columns
    cases: Sequence[Case]
    featured: Sequence[int] = ()  # cases whose pictures matter most, in order. The page holds the first few.
    levels: Mapping[str, float | None] = field(default_factory=dict)  # of markers
    methods: str = ""

    def render(self, folder: Path) -> bytes:
        """`folder` is where the page will lie, with its pictures. The browser builds table and pictures."""
        meanings = {column: self.meanings[column] for column in self.columns if column in self.meanings}
        embedded = self._embedded(folder)
        data = {
            "columns": list(self.columns),
            "meanings": [meanings.get(column, "") for column in self.columns],
            "cases": [[case.name, case.flag, case.headline, case.note, case.picture] for case in self.cases],
            "rows": [
                [index, *map(row.get, self.columns)]
                for index, case in enumerate(self.cases)
                for row in case.rows
            ],
            "embedded": list(embedded.items()),
            "levels": list(self.levels.items()),
            "folder": FOLDER,
        }
        page = Template(_read(["page.html"])).substitute(
            title=escape(self.title),
            about=_definitions(self.about),
            cards="".join(map(_card, self.cards)),
            warnings="".join(element("p", escape(warning), class_="warning") for warning in self.warnings),
            charts=_figures(self.charts),
            meanings=_definitions(meanings),
            command=escape(self.command),
            methods=escape(self.methods),
            data=_script_json(data),
            style=_read(f"{name}.css" for name in STYLES),
            script=_read(f"{name}.js" for name in SCRIPTS),
        )
        return page.encode(errors="backslashreplace")

    def _embedded(self, folder: Path) -> dict[int, Picture]:
        pictures: dict[int, Picture] = {}
        room = EMBEDDED_BYTES
        for index in self.featured:
            if not (name := self.cases[index].picture):
                continue
            with suppress(OSError, ValueError):  # deleted or edited: the page says so if that row is opened
                room -= (folder / name).stat().st_size
                if pictures and (room < 0 or len(pictures) == MOST_EMBEDDED):
                    break
                pictures[index] = read_picture(folder / name)
        return pictures


def provenance(version: str, date: datetime) -> dict[str, str]:
    """The start of `Page.about`."""
    return {"program": f"sau-mil-net {version}", "date": f"{date:%Y-%m-%d %H:%M %Z}"}


def _read(names: Iterable[str]) -> str:
    return "\n".join((TEMPLATES / name).read_text(encoding="utf-8") for name in names)


def _script_json(data: Any) -> str:
    return json.dumps(data, separators=(",", ":")).replace("<", r"\u003c")  # so that no text ends the script


def _definitions(terms: Mapping[str, str]) -> str:
    return "".join(
        f"<div><dt>{escape(term)}</dt><dd>{escape(words)}</dd></div>" for term, words in terms.items()
    )


def _card(card: Card) -> str:
    content = element("b", escape(card.value)) + element("span", escape(card.name))
    rows = ",".join(map(str, card.rows))
    return element("button" if rows else "div", content, class_="card", data_rows=rows)


def _figures(charts: Sequence[Chart]) -> str:
    families = defaultdict(list)
    for chart in charts:
        families[chart.family or chart.title].append(chart)
    figures = []
    for family in families.values():
        figures += [[chart] for chart in family] if len(family) <= MOST_SIDE_BY_SIDE else [family]
    return "".join(map(_figure, figures))


def _figure(variants: Sequence[Chart]) -> str:
    """What a menu offers lies in templates, which cost the browser little until they are shown."""
    first, titles = variants[0], [", ".join(filter(None, (chart.title, chart.variant))) for chart in variants]
    bodies = [
        chart.svg + element("figcaption", escape(chart.caption), data_title=_capital(title))
        for chart, title in zip(variants, titles, strict=True)
    ]
    heading, choice, stored = first.title, element("span", escape(first.variant), class_="variant"), ""
    if len(variants) > 1:
        heading = first.family or first.title
        names = titles if first.family else [chart.variant for chart in variants]
        choice = element(
            "select", "".join(element("option", escape(name)) for name in names), aria_label=heading
        )
        stored = "".join(element("template", body) for body in bodies)
    save = element("button", "Save SVG", class_="save")
    bar = element("div", element("h3", escape(_capital(heading))) + save, class_="bar") + choice
    content = bar + element("div", bodies[0], class_="plot") + stored
    return element("figure", content, class_="wide" * any(chart.wide for chart in variants))


def _capital(words: str) -> str:
    return words[:1].upper() + words[1:]
