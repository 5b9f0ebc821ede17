"""Small textured images for the tests."""

import cv2
import numpy as np


def photograph(seed, shape=(49, 65), blur=(1.5, 1.5)):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).random(shape), (0, 0), blur[0], sigmaY=blur[1])
    return (255 * (noise - noise.min()) / np.ptp(noise)).astype(np.uint8)


def write_scenes(folder):
    """Two classes of eight images: streaks that lie, and streaks that stand."""
    for start, (name, blur) in enumerate({"Lying_Down": (4, 1), "Upright": (1, 4)}.items()):
        (folder / name).mkdir(parents=True)
        for index in range(8):
            cv2.imwrite(str(folder / name / f"{index}.png"), photograph(10 * start + index, blur=blur))
    return folder
