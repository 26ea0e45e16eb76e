"""Block MDPs whose observations are real images or measurements.

python benchmarks/block_images.py
"""

from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from sklearn.datasets import load_digits, load_wine
from timing import print_table

from unswayed import block, episodic

SEED = 7000  # the defaults were not tuned on it
GRID = episodic.GridWorld("S..\n.H.\n..G", 6, slip=0.1)


def showing(examples, classes, order):
    """An emission in which state s shows a random example of the class `order[s]`."""
    pools = [examples[classes == kind] for kind in order]
    sizes = np.array([len(pool) for pool in pools])
    starts, rows = sizes.cumsum() - sizes, np.concatenate(pools).astype(np.float32)
    return lambda states, level, rng: rows[starts[states] + rng.integers(sizes[states])]


def letters(alphabet, each=300):
    """9 × 9 pictures of letters in Matplotlib's DejaVu fonts, shifted and turned a little."""
    rng, pictures = np.random.default_rng(SEED), []
    files = sorted(Path(matplotlib.get_data_path()).glob("fonts/ttf/DejaVu*.ttf"))
    fonts = [ImageFont.truetype(file, 30) for file in files if "Display" not in file.name]
    for letter in np.repeat(list(alphabet), each):
        canvas, font = Image.new("L", (36, 36)), fonts[rng.integers(len(fonts))]
        ImageDraw.Draw(canvas).text(tuple(18 + rng.uniform(-2, 2, 2)), letter, 255, font, "mm")
        pictures.append(np.ravel(canvas.rotate(rng.uniform(-10, 10)).reduce(4)) / 255)
    return np.array(pictures), np.arange(len(alphabet)).repeat(each), range(len(alphabet))


def worlds():
    images, digits = load_digits(return_X_y=True)
    images /= 16
    yield "Digits, 3 × 3 grid", GRID, showing(images, digits, range(9))
    corridor = episodic.GridWorld("S..G\n.H..", 5, slip=0.2)
    yield "Digits, 2 × 4 grid", corridor, showing(images, digits, [6, 1, 4, 9, 2, 7, 5, 8])
    yield "Letters, 3 × 3 grid", GRID, showing(*letters("ABCDEFGHK"))
    yield "Letters, RiverSwim", episodic.RiverSwim(4, 6), showing(*letters("RSTU"))
    yield (
        "Wines, RiverSwim",
        episodic.RiverSwim(3, 5),
        showing(*load_wine(return_X_y=True), range(3)),
    )


def row(name, mdp, emission):
    world, learner = block.BlockMDP(mdp, emission), block.DecodeThenLearn()
    result = block.simulate(world, learner, episodes=30_000, runs=5, seed=SEED, threads=1)
    yield from (name, f"{result.regret[:, -1].mean():,.0f}")
    yield f"{result.exploration_episodes.mean():,.0f}"
    yield from (
        f"{errors.mean():.3f}" for errors in (result.decoding_error, result.estimated_error)
    )
    yield np.isfinite(result.failed_level).sum()


if __name__ == "__main__":
    header = ["World", "Regret", "Exploration", "Decoding error", "Its estimate", "Failures"]
    print_table(header, (row(*world) for world in worlds()))
