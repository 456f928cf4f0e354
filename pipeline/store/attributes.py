"""Which of a user's other columns are stored: those that give subgroups and identify nobody, and those named."""

import re
from collections.abc import Iterator

import pandas as pd

from pipeline.config.screening import ScreeningSettings
from pipeline.core.problems import some_of
from pipeline.core.progress import Progress
from pipeline.stats.bands import MOST_LEVELS, number_or_bound, oldest_group
from pipeline.store.description import Description
from pipeline.store.tables import Tables
from pipeline.tables.cells import MISSING_WORDS, folded

FEW_VALUES = 6  # So few are categories, however small the table.
PATIENTS_A_VALUE = 5  # on average, for more values to be categories; four times that for more than MOST_LEVELS
WORDS_OF_A_SENTENCE = 5
LEAST_SHARE_OF_NUMBERS = 0.8  # of a measurement's cells; the rest say such things as "not done"


def _words(pattern: str) -> re.Pattern[str]:
    """Matches whole words of a heading, which underscores and digits also divide."""
    return re.compile(rf"(?<![^\W\d_])({pattern})(?![^\W\d_])")


# Headings.
_PERSON = r"(patient(en)?|pat|pt|subject|participant|person|doctor|mother|father)s?"
_NAME = _words(
    rf"({_PERSON}|sur|fore|first|last|full|family|given|middle|maiden|nick|user|vor|nach|familien|[flm])[._]*names?"
    r"|^(first|last)$|initials|pr[eé]nom|apellidos?|(cog|sobre)nome|(achter|voor)naam|(for|efter|etter)na[vm]n"
    r"|nazwisko|imi[eę]|soyad.?|фио|фамилия|имя|next_of_kin|guardian|spouse|signature|.*(姓名|氏名|名前|이름|성명).*"
)
_BIRTH_DATE = _words(
    r"d[._]?o[._]?b|yob|bday|birth_?(date|day|year|month)|(date|year)_?of_?(birth|death)|dod|geb|jahrgang"
    r"|.*(geburts(dat|tag|jahr)|naissance|nacimiento|nascimento|nascita|geboorte|рождения|出生|生年).*"
)
_ADDRESS = _words(
    r".*(address|adresse|direcci[oó]n|indirizzo|endere[cç]o|anschrift|tel[eé]fon|e_?mail|post(al)?_?code|住所|地址).*"
    r"|addr|street|stra(ss|ß)e|zip(code)?|plz|cep|code_?postal|c[oó]digo_?postal|latitude|longitude|gps"
    r"|(tele|cell|mobile|home)?phone.*|tel|fax|电话|電話"
)
_RECORD = _words(
    r"mrn|ssn|cpf|dni|bsn|cpr|uid|uuid|.*(passport|accession|barcode|social_?security).*"
    rf"|({_PERSON}|record|chart|nhs|chi|national|insurance|case|fall)_?(id|no|nr|num|number|nummer)"
)
_FREE_TEXT = _words(
    r".*(notes|comment|remark|free_?text|narrative|bemerkung|kommentar|notiz|observaci|备注|備考).*"
    r"|note|memo|remarques?|notas"
)
_PERSONAL_HEADINGS = (_NAME, _BIRTH_DATE, _ADDRESS, _RECORD, _FREE_TEXT)
# These are personal unless the heading also has an ordinary word, as camera_name and sex_at_birth do.
_MOSTLY_PERSONAL = _words(r"names?|nome?|nombres?|naam|na[vm]n|.*birth.*|born|contact|letter|report")
_ORDINARY = _words(
    "sex|gender|race|ethnic.*|ancestry|country|region|language|site|cent(re|er)|clinic|hospital|camera|device|scanner"
    "|model|manufacturer|dataset|study|cohort|source|batch|protocol|diagnosis|disease|stage|severity|type|group|history"
    "|drugs?|medications?|quality|gradable|lens|weight|area|volume|thickness|pixels|px|income|iop|v?cdr|rnfl"
)
_NUMBERING = re.compile(r"(id|no|nr|num|number|nummer|code|key|ref)\W*$")

# Values.
_MONTH = r"(jan|feb|ma[rä]|apr|ma[yi]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])[^\W\d]*\.?"
_PERSONAL_VALUE = re.compile(
    r"\d{4}[-/.年]\d\d?[-/.月]\d|\b\d\d?[-/.]\d\d?[-/.](\d\d){1,2}\b"  # a date
    rf"|\b\d\d?(st|nd|rd|th|\.)?[ -]?{_MONTH}[ ,-]*\d\d|\b{_MONTH} \d\d?,? \d{{4}}"
    r"|\w@[\w-]+\.\w|(\d[ ()-]{0,2}){9}"  # an email address, or a telephone or record number
    r"|\b[a-z]{1,2}\d[a-z\d]? \d[a-z]{2}\b|\b[a-z]\d[a-z] \d[a-z]\d\b"  # a British or Canadian postcode
    r"|\b\d+[a-z]? .{1,40} (street|st|road|rd|avenue|ave|lane|drive|close|way)\b"
)
_FULL_NAME = re.compile(r"[^\W\d_][^\W\d_A-Z'.-]*\.?([ ,^'-]+[^\W\d_a-z][^\W\d_]*\.?){1,3}|[^\W\d]+(, ?|\^)\D+")
_LONG_WHOLE_NUMBER = re.compile(r"\d{5,}([.,]0)?")


def with_stored_attributes(tables: Tables, progress: Progress) -> Tables:
    """The tables without the attributes that are not to be stored, which only the terminal lists."""
    screening = Description.from_rows(tables["meta"]).screening
    personal = list(personal_attributes(tables.frame("attributes"), tables.frame("images"), screening))
    if not personal:
        return tables
    kept = Tables(attributes=(row for row in tables["attributes"] if row["attribute"] not in personal))
    progress.say(
        "These columns are not stored, since they could identify a patient or give no subgroups: "
        f"{some_of(personal, 20)}. To store one, give --attribute NAME."
    )
    return tables.without("attributes") + kept


def personal_attributes(attributes: pd.DataFrame, images: pd.DataFrame, screening: ScreeningSettings) -> Iterator[str]:
    """The attributes that hold names, dates, record numbers, addresses or free text, unless the user has named them."""
    patient_of = images.set_index("image_id")["patient_group"]
    for heading, rows in attributes.groupby("attribute", sort=False):
        if heading in screening.attributes or heading in screening.bands:
            continue
        ordinary = bool(_ORDINARY.search(heading) or oldest_group(heading))
        patterns = _PERSONAL_HEADINGS if ordinary else (*_PERSONAL_HEADINGS, _MOSTLY_PERSONAL)
        by_heading = any(pattern.search(heading) for pattern in patterns)
        cells = pd.DataFrame({"value": rows["value"], "patient": rows["image_id"].map(patient_of)}).drop_duplicates()
        if by_heading or _holds_personal_values(heading, cells, ordinary):
            yield heading


def _holds_personal_values(heading: str, cells: pd.DataFrame, ordinary: bool) -> bool:
    """`cells` has a row for each value and patient."""
    patients_of_value = cells["value"].value_counts()
    patients_of_value = patients_of_value[[folded(value) not in MISSING_WORDS for value in patients_of_value.index]]
    if patients_of_value.empty:
        return False
    values, patients = patients_of_value.index.tolist(), cells["patient"].nunique()
    numbers = [value for value in values if number_or_bound(value) is not None]
    if len(numbers) >= LEAST_SHARE_OF_NUMBERS * len(values):
        return _are_record_numbers(heading, numbers, patients, ordinary)
    if 2 * sum(bool(_PERSONAL_VALUE.search(folded(value))) for value in values) >= len(values):
        return True
    single = patients_of_value.index[patients_of_value == 1]
    sentences = sum(len(value.split()) >= WORDS_OF_A_SENTENCE for value in single)
    if 2 * len(single) > len(values) and (not ordinary or len(single) > MOST_LEVELS or 2 * sentences > len(single)):
        return True
    if len(values) <= FEW_VALUES:
        return False
    if ordinary:
        return len(values) > max(MOST_LEVELS, patients / PATIENTS_A_VALUE)
    needed = PATIENTS_A_VALUE if len(values) <= MOST_LEVELS else 4 * PATIENTS_A_VALUE
    return patients < needed * len(values) or all(map(_FULL_NAME.fullmatch, values))


def _are_record_numbers(heading: str, numbers: list[str], patients: int, ordinary: bool) -> bool:
    """Or dates and postcodes that are written as numbers."""
    if _NUMBERING.search(heading) and len(numbers) > max(FEW_VALUES, patients / 2):
        return True
    return not ordinary and 2 * sum(bool(_LONG_WHOLE_NUMBER.fullmatch(number)) for number in numbers) > len(numbers)
