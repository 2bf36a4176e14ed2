"""Writers of files as instruments lay them out, for formats that no dependency of ours can write."""

import json
import struct

import numpy as np
import tifffile
import zarr


def write_files(folder, images):
    """images: arrays by path."""
    for name, values in images.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / name, values)
    return folder


def write_ome_zarr(group, values, axes, version="0.4", name="", **more):
    group.create_array("0", data=values, chunks=(*[1] * (values.ndim - 2), 32, 32))
    scale = [{"type": "scale", "scale": [2000.0 if axis == "z" else 500.0 for axis in axes]}]
    multiscale = {
        "name": name,
        "axes": [{"name": axis} | ({"unit": "nanometer"} if axis in "zyx" else {}) for axis in axes],
        "datasets": [{"path": "0", "coordinateTransformations": scale}],
    }
    described = {"multiscales": [multiscale], **more}
    group.attrs.update({"ome": described} if version == "0.5" else described)


def write_zarr_plate(path, wells, acquisitions=()):
    """wells: a list of images by path, such as A/1. With `acquisitions`, each image is of the next."""
    plate = zarr.open_group(path, mode="w", zarr_format=2)
    rounds = [{"id": number, "name": name} for number, name in enumerate(acquisitions)]
    plate.attrs["plate"] = {"wells": [{"path": well} for well in wells], "acquisitions": rounds}
    for well, images in wells.items():
        fields = [{"path": str(n)} | ({"acquisition": n} if rounds else {}) for n in range(len(images))]
        group = plate.create_group(well, attributes={"well": {"images": fields}})
        for number, values in enumerate(images):
            write_ome_zarr(group.create_group(str(number)), values, "yx")
    return path


def write_czi(path, tiles, wells=()):
    """tiles: (scene, top, left, uint16 values), and any size to stretch to. wells: (well, position)."""

    def segment(kind, content):
        return struct.pack("<16sqq", kind, len(content), len(content)) + content

    body, directory, start = b"", b"", 32 + 512
    for number, (scene, top, left, values, *size) in enumerate(tiles):
        (height, width), (rows, columns) = size or values.shape, values.shape
        axes = [
            (b"X", left, width, columns),
            (b"Y", top, height, rows),
            (b"S", scene, 1, 1),
            (b"M", number, 1, 1),
        ]
        entry = struct.pack("<2siqii6xi", b"DV", 1, start + len(body), 0, 0, len(axes))
        entry += b"".join(struct.pack("<4siifi", name, at, n, 0, stored) for name, at, n, stored in axes)
        head = struct.pack("<iiq", 0, 0, values.nbytes) + entry.ljust(240, b"\0")
        body += segment(b"ZISRAWSUBBLOCK", head + values.astype("<u2").tobytes())
        directory += entry
    scenes = "".join(
        f'<Scene Index="{number}" Name="{position}"><ArrayName>{well}</ArrayName>'
        f'<Shape Name="{well}"><RowIndex>2</RowIndex></Shape></Scene>'
        for number, (well, position) in enumerate(wells)
    )
    scaling = "".join(f'<Distance Id="{axis}"><Value>5e-07</Value></Distance>' for axis in "XY")
    xml = (
        f"<ImageDocument><Metadata><Information><Image><Dimensions><S><Scenes>{scenes}</Scenes></S></Dimensions>"
        f"</Image></Information><Scaling><Items>{scaling}</Items></Scaling></Metadata></ImageDocument>"
    ).encode()
    listing = segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(tiles)) + directory)
    header = struct.pack("<ii44xqq", 1, 0, start + len(body), start + len(body) + len(listing))
    metadata = segment(b"ZISRAWMETADATA", struct.pack("<i252x", len(xml)) + xml)
    path.write_bytes(segment(b"ZISRAWFILE", header.ljust(512, b"\0")) + body + listing + metadata)
    return path


def write_micro_manager(path, planes, positions, **summary):
    """planes: uint16 values by (channel, z, time, position), in the order in which they were taken."""
    summary = {"MicroManagerVersion": "2.0.0", "Frames": 1, "Positions": len(positions), **summary}
    summary = json.dumps({"Prefix": path.name.partition("_MMStack")[0], **summary}).encode()
    content, index = bytearray(40) + summary, b""
    first = len(content)
    for number, (key, values) in enumerate(planes.items(), 1):
        notes = json.dumps({"PositionName": positions[key[3]], "PixelSizeUm": 0.5}).encode() + b"\0"
        index += struct.pack("<5I", *key, len(content))
        pixels_at = len(content) + 2 + 9 * 12 + 4
        notes_at = pixels_at + values.nbytes
        height, width = values.shape
        numbers = {
            256: width,
            257: height,
            258: 16,
            259: 1,
            262: 1,
            273: pixels_at,
            278: height,
            279: values.nbytes,
        }
        content += struct.pack("<H", 9) + b"".join(
            struct.pack("<HHII", t, 4, 1, v) for t, v in numbers.items()
        )
        content += struct.pack(
            "<HHIII", 51123, 2, len(notes), notes_at, (notes_at + len(notes)) * (number < len(planes))
        )
        content += np.asarray(values, "<u2").tobytes() + notes
    content[:40] = struct.pack(
        "<2sH9I", b"II", 42, first, 54773648, len(content), 483765892, 0, 99384722, 0, 2355492, len(summary)
    )
    path.write_bytes(content + struct.pack("<II", 3453623, len(planes)) + index)
    return path
