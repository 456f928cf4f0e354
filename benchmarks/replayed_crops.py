"""The `fundusgap` command, in which every photograph gets a copy of the first one's crop, quality and cup.

Those take most of the time, and the same for each photograph. What is left is all that could grow faster than the
archive: reading its table, checking it, finding copies, caching, writing, the statistics and publishing.
"""

import pickle

from fundusgap.cli import main
from pipeline.steps import cropping
from pipeline.steps.crops import Crop


def replay_crops() -> None:
    crops_of, quality, first = cropping.crops_of, Crop.quality, {}

    def replayed_crops(context, members, *others):
        if "crop" not in first:
            first["crop"] = pickle.dumps(*crops_of(context, members[:1], *others).values())
        return {member.id: pickle.loads(first["crop"]) for member in members}

    def replayed_quality(crop, image_id):
        if "quality" not in first:
            first["quality"] = pickle.dumps(quality(crop, image_id))
        return pickle.loads(first["quality"]) | {"image_id": image_id}

    cropping.crops_of, Crop.quality = replayed_crops, replayed_quality


if __name__ == "__main__":
    replay_crops()
    main()
