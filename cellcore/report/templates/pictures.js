// Loading the files that picture.py writes.
const embedded = new Map(data.embedded.map(([index, picture]) => [cases[index].picture, picture]));

// Each file is a call of this function.
function showPicture(picture) {
  document.currentScript.picture = picture;
}

function readFile(path) {
  return new Promise((resolve, reject) => {
    const script = make("script", { src: path });
    script.onload = script.onerror = () => {
      script.remove();
      if (script.picture) resolve(script.picture);
      else reject(new Error(`This picture is in the folder “${data.folder}”, which is not beside this page or has lost files. `
        + "To see every picture, open the page where it was written, or copy that folder along with it."));
    };
    document.head.append(script);
  });
}

function unpack(text, Type) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return new Type(bytes.buffer);
}

function decodeTile({ box, jpeg }) {
  return new Promise((resolve, reject) => {
    const image = make("img", { src: `data:image/jpeg;base64,${jpeg}` });
    image.onload = () => resolve({ box, image });
    image.onerror = () => reject(new Error("This picture's file is damaged."));
  });
}

// Fails with a message for the reader.
async function loadPicture({ picture: path, flag }) {
  if (flag === "failed") throw new Error("This image failed, so it has no picture.");
  if (!path) throw new Error("No picture was kept of this image. Run the command again without --pictures to get it.");
  const stored = embedded.get(path) ?? await readFile(path);
  const views = await Promise.all(stored.views.map(async (view) => ({
    ...view,
    tiles: await Promise.all(view.tiles.map(decodeTile)),
    intensities: view.intensities === undefined ? null : unpack(view.intensities, Float64Array),
  })));
  return {
    ...stored,
    views,
    points: unpack(stored.points, Float32Array),
    labels: unpack(stored.labels, Uint16Array),
    truth: unpack(stored.truth, Float32Array),
    cells: stored.cells && { reach: unpack(stored.cells.reach, Float32Array), steps: unpack(stored.cells.steps, Int8Array) },
    outlines: { ...stored.outlines, corners: stored.outlines.corners.map((corners) => unpack(corners, Float32Array)) },
  };
}
