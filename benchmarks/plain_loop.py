"""VGG-16's activations for data/images, the plain way. Usage: plain_loop.py DEVICE"""

import sys
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image

device = sys.argv[1]
model = timm.create_model("vgg16.tv_in1k", pretrained=True).eval().to(device)
mean, std = (torch.tensor(model.pretrained_cfg[key], device=device) for key in ("mean", "std"))
files, maps = sorted(Path("data/images").glob("*/*")), []
with torch.inference_mode():
    for start in range(0, len(files), 8):
        images = [Image.open(f).convert("RGB").resize((448, 448)) for f in files[start : start + 8]]
        batch = (torch.from_numpy(np.stack(images)).to(device) / 255 - mean) / std
        maps.append(model.features[:-1](batch.permute(0, 3, 1, 2).contiguous()).cpu().numpy())
np.save("plain.npy", np.concatenate(maps))
