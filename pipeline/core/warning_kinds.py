"""The kinds of warning: what each does to a conclusion, and which figures it touches."""

from enum import Enum, StrEnum


class Effect(StrEnum):
    """In the order in which warnings are listed."""

    CHANGES = "could change the conclusion"
    UNKNOWN = "not ranked"
    LIMITS = "widens or limits the conclusion"
    INFORMS = "for information"


class Figure(StrEnum):
    ACCURACY = "accuracy"  # every figure of a classifier, and all that are derived from them
    BY_PHOTOGRAPH = "accuracy by photograph"
    SCREENING = "screening"  # by patient, or at a threshold
    CALIBRATION = "calibration"
    SUBGROUPS = "subgroups"
    READERS = "readers"
    GAPS = "gaps"
    REMEDIES = "remedies"
    STRESS = "stress test"
    ATTENTION = "attention"
    SEGMENTATION = "segmentation"
    SHIFT = "shift"
    SITES = "sites"


class Kind(Enum):
    """A run stores the name, in lower case. The text says what the warnings of the kind have in common."""

    def __init__(self, effect: Effect, figure: Figure | None, topic: str) -> None:
        self.effect, self.figure, self.topic = effect, figure, topic

    POSSIBLE_LEAK = Effect.CHANGES, Figure.ACCURACY, "Training and test may share patients"
    SHORTCUT = Effect.CHANGES, Figure.ACCURACY, "Something other than the eye predicts the label"
    UNDECIDED_LEFT_OUT = Effect.CHANGES, Figure.ACCURACY, "The hardest photographs are left out"
    INTERIM = Effect.CHANGES, Figure.ACCURACY, "Grading is not finished"
    DOUBTFUL_SAMPLING = Effect.CHANGES, Figure.ACCURACY, "The graded patients may not represent the rest"
    BELOW_CHANCE = Effect.CHANGES, Figure.ACCURACY, "Scores or labels may be reversed"
    MODEL_FED_WRONGLY = Effect.CHANGES, Figure.ACCURACY, "A model may be fed or read wrongly"
    SYNTHETIC_MODEL = Effect.CHANGES, Figure.ACCURACY, "A model learnt from synthetic eyes"
    DOUBTFUL_LABELS = Effect.CHANGES, Figure.ACCURACY, "Labels may be of another visit"
    ONE_LABEL_FOR_BOTH_EYES = Effect.CHANGES, Figure.BY_PHOTOGRAPH, "Both eyes have the patient's label"
    FOLDS_POOLED = Effect.CHANGES, Figure.BY_PHOTOGRAPH, "Scores of several folds are ranked together"
    MERGED_PATIENTS = Effect.CHANGES, Figure.SCREENING, "Several people may share an id"
    DOUBTFUL_THRESHOLD = Effect.CHANGES, Figure.SCREENING, "A threshold is in doubt"
    READERS_FLATTERED = Effect.CHANGES, Figure.READERS, "The comparison with readers is flattering"
    SEGMENTER_SAW_TEST = Effect.CHANGES, Figure.SEGMENTATION, "The disc finder learnt from these photographs"
    SITES_UNCHECKED = Effect.CHANGES, Figure.SITES, "The sites may not be comparable"

    # A warning of an earlier release, which stored only its text, or of a kind that a later release added.
    UNRANKED = Effect.UNKNOWN, None, "Not ranked"

    FEW_PATIENTS = Effect.LIMITS, Figure.ACCURACY, "Few test patients"
    PATIENT_IDS = Effect.LIMITS, Figure.ACCURACY, "Patient ids are missing or ambiguous"
    MISSING_LABELS = Effect.LIMITS, Figure.ACCURACY, "Some photographs have no label"
    LEFT_OUT_FOR_LABEL = Effect.LIMITS, Figure.ACCURACY, "Photographs are left out for their labels"
    LEFT_OUT = Effect.LIMITS, Figure.ACCURACY, "Photographs are left out"
    CONFLICTING_COPIES = Effect.LIMITS, Figure.ACCURACY, "Copies of a photograph disagree"
    DOUBTFUL_FILES = Effect.LIMITS, Figure.ACCURACY, "Some files are in doubt"
    WEIGHTING = Effect.LIMITS, Figure.ACCURACY, "The figures assume how patients came to be graded"
    NOT_COMPARED = Effect.LIMITS, Figure.ACCURACY, "Some models are not compared"
    SEED_DIVERGED = Effect.LIMITS, Figure.GAPS, "A seed is left out"
    TIED_SCORES = Effect.LIMITS, Figure.BY_PHOTOGRAPH, "Scores tie"
    UNGRADABLE = Effect.LIMITS, Figure.BY_PHOTOGRAPH, "Some photographs are ungradable"
    COUNTING_BY_PATIENT = Effect.LIMITS, Figure.SCREENING, "Counting by patient needed an assumption"
    GOAL_NOT_JUDGED = Effect.LIMITS, Figure.SCREENING, "A goal is not judged"
    CALIBRATION = Effect.LIMITS, Figure.CALIBRATION, "Calibration is rough or missing"
    NO_SUBGROUPS = Effect.LIMITS, Figure.SUBGROUPS, "An attribute has no subgroups"
    READERS_DIFFER_FROM_LABELS = Effect.LIMITS, Figure.READERS, "The labels differ from the readers' majority"
    READERS_LEAVE_OUT = Effect.LIMITS, Figure.READERS, "The readers are compared on fewer photographs"
    NO_GAP = Effect.LIMITS, Figure.GAPS, "A model has no gap"
    COHORTS_OVERLAP = Effect.LIMITS, Figure.GAPS, "Cohorts may share patients"
    POOLED_COHORTS_DIFFER = Effect.LIMITS, Figure.GAPS, "The pooled cohorts differ in prevalence"
    REMEDY_NOT_TESTED = Effect.LIMITS, Figure.REMEDIES, "A remedy is not tested"
    STRESS_FAILURES = Effect.LIMITS, Figure.STRESS, "Some altered photographs have no score"
    CROPS = Effect.LIMITS, Figure.ATTENTION, "Some discs are in doubt"
    FEW_MAPS = Effect.LIMITS, Figure.ATTENTION, "Few photographs have a map"
    CUP_SEGMENTER_SAW_TEST = Effect.LIMITS, None, "The cup segmenter learnt from some photographs"
    FEW_MASKS = Effect.LIMITS, Figure.SEGMENTATION, "Few photographs test the segmenters"
    SHIFT_LIMITED = Effect.LIMITS, Figure.SHIFT, "Shift is measured in part"
    EARLIER_RELEASE = Effect.LIMITS, None, "An earlier release stored the run"

    HOW_READ = Effect.INFORMS, None, "How the files were read"
    COPIES = Effect.INFORMS, None, "Copies of a photograph"
    SPLITS = Effect.INFORMS, None, "How patients were sampled and split"
    SETTING_UNUSED = Effect.INFORMS, None, "A setting has no effect"
    DEVICE = Effect.INFORMS, None, "The GPU is not used"

    @classmethod
    def named(cls, name: str | None) -> "Kind":
        return cls.__members__.get((name or "").upper(), cls.UNRANKED)


# These rest on a cohort's labels, and no longer hold once a sample's grades replace them.
OF_LABELS = frozenset(
    {
        Kind.SHORTCUT,
        Kind.UNDECIDED_LEFT_OUT,
        Kind.FEW_PATIENTS,
        Kind.LEFT_OUT_FOR_LABEL,
        Kind.READERS_DIFFER_FROM_LABELS,
    }
)
