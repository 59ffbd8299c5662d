"""Code every descriptor by its nearest words."""

from itertools import product

import numpy as np

from patchpool.dictionary.words import Dictionary
from patchpool.encoding.lsac import Coder
from patchpool.project.stage import Notes, Stage
from patchpool.stored.fitted import read_fitted
from patchpool.stored.grids import Grids, finish, write_block


def main(stage: Stage) -> None:
    descriptors, code, draft = Grids(stage.open("descriptors")), Coder(stage.settings), stage.draft
    dictionaries = read_fitted(Dictionary, stage.open("dictionary"))
    blocks = np.append(descriptors.blocks[:-1:4], len(descriptors))  # Codes are small.

    def write(task: tuple[int, int]) -> Notes:
        split, block = task
        images = descriptors[blocks[block] : blocks[block + 1]]
        coded = [[code(view, dictionaries[split]) for view in views] for views in images]
        return write_block(draft, f"values/{split}/{block}", coded)

    shares = stage.run(write, list(product(range(len(dictionaries)), range(len(blocks) - 1))))
    finish(draft, blocks, shares[: len(blocks) - 1])
    stage.seal(words=len(dictionaries[0].centres))
