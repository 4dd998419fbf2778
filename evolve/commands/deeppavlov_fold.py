"""Trains a pipeline with one fold held out. It runs in DeepPavlov's environment, without evolve.

Arguments: CONFIG FOLD FOLDS, or CONFIG alone to print the number of rows. DeepPavlov's own
cross-validation would shuffle anew for each config, so that their scores would not compare.
"""

import random
import sys


def main(path: str, *numbers: str) -> None:
    from deeppavlov.core.commands import train, utils

    config = utils.parse_config(path)
    data = train.read_data_by_config(config)
    rows = [*data["train"], *data.get("valid", [])]
    if not numbers:
        print(len(rows))
        return
    fold, folds = map(int, numbers)
    random.Random(0).shuffle(rows)
    others = [row for index, row in enumerate(rows) if index % folds != fold]
    parts = {"train": others, "valid": rows[fold::folds], "test": []}
    iterator = train.get_iterator_from_config(config, parts)
    train.train_evaluate_model_from_config(config, iterator=iterator, evaluation_targets=["valid"])


if __name__ == "__main__":
    main(*sys.argv[1:])
