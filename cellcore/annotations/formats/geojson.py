"""GeoJSON as QuPath writes it: pixels, with 0, 0 at the first pixel's corner, and planes from 0."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cellcore.annotations.marks import Area, Dots, Drawing, Mark, Outline, Place
from cellcore.errors import InputError

_SHAPES = {"Point", "MultiPoint", "Polygon", "MultiPolygon", "LineString", "MultiLineString"}
_OLD_TYPES = {
    "PathAnnotationObject": "annotation",
    "PathCellObject": "cell",
    "PathDetectionObject": "detection",
}


def read(content: bytes) -> Drawing:
    marks, areas, has_lines = [], [], False
    for geometry, properties in _geometries(json.loads(content), {}):
        kind, coordinates = geometry["type"], geometry["coordinates"]
        parts = coordinates if kind.startswith("Multi") else [coordinates]
        object_type = properties.get("objectType")
        # QuPath leaves out the plane where it is the first.
        plane = geometry.get("plane") or {}
        default = 0 if plane or object_type else None
        place, label = Place(plane.get("z", default), plane.get("t", default)), _label(properties)
        if kind.endswith("Point"):
            for x, y, *z in parts:
                at = place._replace(z=float(z[0])) if z and not plane else place
                marks.append(Mark(float(y) - 0.5, float(x) - 0.5, at, label))
        elif kind.endswith("Polygon"):
            rings = [np.array(ring, float)[:, 1::-1] - 0.5 for polygon in parts for ring in polygon]
            is_cell = object_type in ("cell", "detection")
            areas.append(Area(rings, str(properties.get("name") or label or ""), place, label, is_cell))
        else:
            has_lines = True
    return Drawing(marks, areas, has_lines)


def _geometries(node: Any, properties: dict[str, Any]) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    kind = node.get("type") if isinstance(node, dict) else None
    if kind in _SHAPES:
        yield node, properties
    elif kind == "Feature":
        properties = node.get("properties") or {}
        # QuPath 0.3 says object_type, and 0.2 gives the type as the id.
        old = properties.get("object_type") or _OLD_TYPES.get(str(node.get("id")))
        properties = {"objectType": old, **properties}
        yield from _geometries(node["geometry"] or [], properties)
        yield from _geometries(properties.get("childObjects", []), {})
    elif kind in ("FeatureCollection", "GeometryCollection") or isinstance(node, list):
        for child in node["features" if kind == "FeatureCollection" else "geometries"] if kind else node:
            yield from _geometries(child, properties)
    else:
        raise InputError("it is not GeoJSON. In QuPath, write it with File > Export objects as GeoJSON.")


def _label(properties: dict[str, Any]) -> str | None:
    label = properties.get("classification") or properties.get("class")
    if isinstance(label, dict):
        label = label.get("name") or ": ".join(label.get("names", []))
    return str(label).strip() if label else None


def encode_points(dots: Dots, time: int | None) -> bytes:
    """One annotation for each class and plane, which QuPath's points tool can edit."""
    return _collection(
        [
            _feature("MultiPoint", _positions(points), {"objectType": "annotation"}, label, z, time)
            for (label, z), points in dots.by_class_and_plane().items()
        ]
    )


def encode_outlines(outlines: Sequence[Outline], object_type: str, time: int | None) -> bytes:
    features = []
    for corners, name, label in outlines:
        ring, properties = _positions(corners), {"objectType": object_type, "name": name}
        features.append(_feature("Polygon", [ring + ring[:1]], properties, label, None, time))
    return _collection(features)


def _positions(points: np.ndarray) -> list[list[float]]:
    return (points[:, ::-1].astype(float) + 0.5).round(2).tolist()


def _feature(
    kind: str, coordinates: list[Any], properties: dict[str, Any], label: str, z: int | None, time: int | None
) -> dict[str, Any]:
    geometry: dict[str, Any] = {"type": kind, "coordinates": coordinates}
    if z is not None or time:
        geometry["plane"] = {"c": -1, "z": z or 0, "t": (time or 1) - 1}
    classification = {"classification": {"name": label}} if label else {}
    return {"type": "Feature", "geometry": geometry, "properties": properties | classification}


def _collection(features: list[dict[str, Any]]) -> bytes:
    return json.dumps({"type": "FeatureCollection", "features": features}).encode()
