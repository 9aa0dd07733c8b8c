"""Predict the climate of one fold's regions, with the model that was not trained on them."""

import argparse
from pathlib import Path

import keras
import numpy as np
from PIL import Image

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run", type=Path, help="the folder that holds fold-0 to fold-4")
parser.add_argument("--fold", type=int, choices=range(5), default=0)
parser.add_argument("--stride", type=int, default=8, help="pixels from one tile to the next")
args = parser.parse_args()

folder = args.run / f"fold-{args.fold}"
model = keras.models.load_model(folder / "model.keras")

# With a border of 16 pixels, the tile that starts at (y, x) has pixel (y, x) at its centre.
earth = np.asarray(Image.open("data/earth.jpg"))
earth = np.pad(earth, [(16, 16), (16, 16), (0, 0)], mode="edge")
regions = np.load("data/region-map.npy")[:: args.stride, :: args.stride]
places = np.argwhere((regions >= 0) & (regions % 5 == args.fold))

climates = np.full(regions.shape, -1, dtype=np.int8)
for start in range(0, len(places), 512):
    batch = places[start : start + 512]
    tiles = np.stack([earth[y : y + 32, x : x + 32] for y, x in batch * args.stride])
    logits = model.predict_on_batch(tiles)
    climates[batch[:, 0], batch[:, 1]] = logits.argmax(axis=1)

np.save(folder / "map.npy", climates)
print(f"Predicted {len(places):,} places. The map is in {folder / 'map.npy'}.")
