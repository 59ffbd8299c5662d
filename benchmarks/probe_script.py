"""What people write instead of `best`: a DINOv2 linear probe in torch, as fast as we can make it.

    probe_script.py small|base fit LIST.json     Prints the accuracy, and saves the probe.
    probe_script.py small|base predict PHOTO...  Prints a label for each.

It is pure bfloat16 where the processor has that, with a thread for each core. Batches were slower.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

os.environ["HF_HUB_OFFLINE"] = "1"

import numpy as np
import timm
import torch
from PIL import Image

size, job, *arguments = sys.argv[1:]
has_bfloat16 = torch.cpu._is_avx512_bf16_supported() and "ATEN_CPU_CAPABILITY" not in os.environ
dtype = torch.bfloat16 if has_bfloat16 else torch.float32
network = timm.create_model(f"vit_{size}_patch14_dinov2.lvd142m", pretrained=True, img_size=224)
network = network.eval().to(dtype)
mean, deviation = (255 * torch.tensor(network.pretrained_cfg[key]) for key in ("mean", "std"))


@torch.inference_mode()
def token(path):
    with Image.open(path) as photo:
        photo.draft("RGB", (224, 224))
        x, y, reach = photo.width / 2, photo.height / 2, min(photo.size) / 2
        box = x - reach, y - reach, x + reach, y + reach
        pixels = np.array(photo.convert("RGB").resize((224, 224), Image.Resampling.BICUBIC, box))
    batch = ((torch.from_numpy(pixels) - mean) / deviation).permute(2, 0, 1)[None]
    return torch.nn.functional.normalize(network(batch.to(dtype)).float())[0].numpy()


def tokens(paths):
    if len(paths) == 1:
        return token(paths[0])[None]
    torch.set_num_threads(1)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return np.array(list(pool.map(token, paths)))


if job == "fit":
    from sklearn.linear_model import LogisticRegression

    paths, labels, train = map(np.array, json.loads(Path(arguments[0]).read_text()).values())
    vectors = tokens(paths)
    probe = LogisticRegression(C=30, max_iter=1000).fit(vectors[train], labels[train])
    np.savez(f"{size}.npz", weights=probe.coef_, biases=probe.intercept_, classes=probe.classes_)
    print(probe.score(vectors[~train], labels[~train]))
else:
    weights, biases, classes = np.load(f"{size}.npz").values()
    print(*classes[(tokens(arguments) @ weights.T + biases).argmax(axis=1)], sep="\n")
