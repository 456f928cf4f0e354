"""The items of two reporting guidelines, by number and by a topic in our own words.

`sources` name the tables, the kinds of figure and the parts of the methods that bear on an item. `rest` is
what the authors must add even so; where there is none, the export answers the item whole, unless it lacks subgroups.
"""

from dataclasses import dataclass

METHODS = "methods"
TRAINING = "methods of training"  # only where fundusgap trained the models
SPLITTING = "methods of splitting"  # only where the data were divided
SETS_COMPARED = "participants of several sets"  # only where a set stands for a model's training data
BY_SUBGROUP = ("classification_subgroups", "fairness")


@dataclass(frozen=True)
class Item:
    number: str
    topic: str
    sources: str = ""  # with commas between them
    rest: str = ""


_SUBGROUPS = ",".join(BY_SUBGROUP)
_ESTIMATES = "screening_accuracy,screening_referrals,classification_metrics"
_DIFFERENCES = f"{SETS_COMPARED},shift"

# Sounderajah V, et al. Nature Medicine 2025;31:3283.
STARD_AI = (
    Item("1", "A title or abstract that names AI and a measure of accuracy"),
    Item("2", "A structured abstract"),
    Item("3", "Background, and the model's intended place in care"),
    Item("4", "Aims and hypotheses", "screening_goals", "The aims in words, and where the goals were recorded first"),
    Item("5", "Prospective or retrospective"),
    Item("6", "Ethics committee"),
    Item("7", "Who, and which photographs, could take part", "flow", "The criteria, and all earlier exclusions"),
    Item("8", "How candidates were found"),
    Item("9", "Setting, place and dates"),
    Item("10", "Consecutive, random or convenience sample"),
    Item("11", "Where the data come from, and why they were gathered"),
    Item("12", "Who labelled the photographs, and how"),
    Item("13", "Cameras and software", "settings", "The cameras, and the software of any model built elsewhere"),
    Item("14", "How photographs were taken and prepared", TRAINING, "How they were taken"),
    Item("15a", "The model, described so that it can be rebuilt", f"{TRAINING},trials", "Where its weights can be had"),
    Item("15b", "How the model was developed, and on how many", f"{TRAINING},trials", "The origin of any pretraining"),
    Item("15c", "The threshold, and whether it was fixed first", "screening_accuracy", "Why it was chosen, and when"),
    Item("15d", "Who is to use the model, with what skill"),
    Item("16a", "The reference standard"),
    Item("16b", "Why that reference standard"),
    Item("16c", "What counts as glaucoma under it"),
    Item("17a", "What the model, or its operator, could see of the reference"),
    Item("17b", "What the graders could see of the model's results"),
    Item("18", "How accuracy was estimated and compared", METHODS),
    Item("19", "Handling of inconclusive results", "ungradable", "How unclear diagnoses were dealt with"),
    Item("20", "Handling of missing results", "missing_data", "Anything removed before the data were read"),
    Item("21", "Analyses of how accuracy varies", _SUBGROUPS, "Which of them were planned"),
    Item("22", "The planned sample size"),
    Item("23", "Analysis of errors, bias and fairness", _SUBGROUPS, "Why these subgroups, and any review of errors"),
    Item("24", "A diagram of the participants' flow", "flow diagram", "The stages before the data were read"),
    Item("25", "Who is in each data set", "participants", "Characteristics that are withheld, or were not given"),
    Item("26a", "How severe the glaucoma was"),
    Item("26b", "Other diagnoses among those without glaucoma"),
    Item("27", "Time and treatment between photograph and diagnosis"),
    Item("28", "How well the data stand for those to be screened", "participants", "The comparison with them"),
    Item("29", "How an external test set differs", _DIFFERENCES, "Differences in setting, cameras and diagnosis"),
    Item("30", "Model against reference, cross-tabulated", "two_by_two"),
    Item("31", "Accuracy, with its intervals", _ESTIMATES),
    Item("32", "Harms from testing"),
    Item("33", "Limitations", "warnings", "The discussion"),
    Item("34", "What follows for practice", "screening_referrals,decision curve", "The discussion"),
    Item("35", "Ethics and fairness of using the model", "fairness", "The discussion"),
    Item("36", "Registration"),
    Item("37", "Where the protocol is"),
    Item("38", "Funding"),
    Item("39", "Commercial interests"),
    Item("40a", "Whether data and code can be had"),
    Item("40b", "Whether the model's outputs are kept for audit", "predictions", "Who may see them"),
)

# Collins GS, et al. BMJ 2024;385:e078378.
TRIPOD_AI = (
    Item("1", "A title with the kind of study, the population and the outcome"),
    Item("2", "The abstract"),
    Item("3a", "Clinical context, and models that exist"),
    Item("3b", "For whom the model is, and who will use it"),
    Item("3c", "Known inequalities in health"),
    Item("4", "Aims", "screening_goals", "The aims in words"),
    Item("5a", "Where the data come from"),
    Item("5b", "When they were gathered"),
    Item("6a", "Setting and centres"),
    Item("6b", "Who could take part"),
    Item("6c", "Treatments"),
    Item("7", "Preparation and quality checks", f"{TRAINING},ungradable", "All that was done before they were read"),
    Item("8a", "How glaucoma was defined and established"),
    Item("8b", "Who established it"),
    Item("8c", "Whether they were masked"),
    Item("9a", "Choice of predictors"),
    Item("9b", "Definition of the predictors", TRAINING, "How and when the photographs were taken"),
    Item("9c", "Who assessed the predictors"),
    Item("10", "Reasons for the sample size"),
    Item("11", "Handling of missing data", "missing_data,flow", "Anything removed before the data were read"),
    Item("12a", "How the data were divided", SPLITTING, "Why in those shares, and any split of their own"),
    Item("12b", "How the inputs were transformed", TRAINING, "Any processing by the camera or its software"),
    Item("12c", "Kind of model, tuning and internal validation", f"{TRAINING},trials", "Why this kind of model"),
    Item("12d", "How differences between centres were treated", "classification_gaps", "Which cohorts are centres"),
    Item("12e", "Measures and plots of performance", METHODS, "Why these measures"),
    Item("12f", "Methods of updating the model", "remedies", "Why it was updated"),
    Item("12g", "How the predictions were computed", TRAINING, "Where the weights can be had"),
    Item("13", "Handling of unequal class sizes", TRAINING, "Why"),
    Item("14", "Approach to fairness", _SUBGROUPS, "Why these subgroups, and anything done about a difference"),
    Item("15", "The model's output and thresholds", "screening_accuracy,thresholds", "Why this threshold"),
    Item(
        "16", "How test data differ from training data", _DIFFERENCES, "Differences in setting, criteria and diagnosis"
    ),
    Item("17", "Ethics committee and consent"),
    Item("18a", "Funding"),
    Item("18b", "Competing interests"),
    Item("18c", "Where the protocol is"),
    Item("18d", "Registration"),
    Item("18e", "Whether the data can be had"),
    Item("18f", "Whether the code can be had", "settings", "Where, and that of any model built elsewhere"),
    Item("19", "Involvement of patients and the public"),
    Item("20a", "Flow of participants", "flow diagram", "The stages before the data were read"),
    Item("20b", "Who took part", "participants,missing_data", "Dates, treatments, and what is withheld"),
    Item("20c", "Test participants beside training participants", SETS_COMPARED, "Any training set that is not here"),
    Item("21", "Participants and cases in each analysis", "participants,flow", "Those of any training done elsewhere"),
    Item("22", "The whole model, for others to use"),
    Item("23a", "Performance with intervals, also by subgroup", f"{_ESTIMATES},classification_subgroups"),
    Item("23b", "Differences in performance between centres", "classification_gaps", "Which cohorts are centres"),
    Item("24", "Results of updating the model", "remedies", "Where the updated model can be had"),
    Item("25", "Interpretation, fairness included"),
    Item("26", "Limitations", "warnings", "The discussion"),
    Item("27a", "What to do with poor or absent photographs in use", "ungradable", "The rule for the clinic"),
    Item("27b", "What users must do, and know"),
    Item("27c", "Further research"),
)
