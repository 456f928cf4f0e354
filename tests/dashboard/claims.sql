-- Every phrase with a number in it, and the query on a run's own file that says what the number must be.
--
-- A phrase follows "--:", and several can share a query. # is a number, @ a name and ~ any words; [these] are optional.
-- The query's columns are the phrase's numbers and names, in order, and one of its rows must fit them all. The columns
-- _model and _cohort must be the model and the cohort that the text named last. A phrase with no query is a constant.
--
-- A query only says where a number is stored, or counts rows. Which sentence is due, and any number that a sentence works
-- out for itself, is written out in test_verdicts.py: such a phrase has no query here.

CREATE TEMP VIEW used AS FROM splits JOIN images USING (image_id);
CREATE TEMP VIEW tested AS
    FROM used JOIN predictions USING (image_id) WHERE task = 'classification' AND split = 'test' AND label NOT NULL;
CREATE TEMP VIEW outlined AS FROM used JOIN segmentations USING (image_id) WHERE task = 'segmentation' AND split = 'test';
CREATE TEMP VIEW in_use AS SELECT DISTINCT model, threshold FROM metrics_in_use WHERE threshold NOT NULL;
CREATE TEMP VIEW parents AS SELECT task, model FROM models WHERE parent IS NULL;
CREATE TEMP VIEW classified AS
    SELECT DISTINCT image_id, framing, disc_origin, k.disc, k.reason, k.gradable
    FROM used JOIN crops USING (image_id) LEFT JOIN disc_checks k USING (image_id) WHERE task = 'classification';
CREATE TEMP VIEW primary_screening AS FROM screening WHERE unit = 'patient' AND ungradable = 'referred';
CREATE TEMP VIEW primary_outcomes AS FROM screening_outcomes WHERE unit = 'patient' AND ungradable = 'referred';
CREATE TEMP VIEW primary_fairness AS FROM fairness WHERE unit = 'patient' AND ungradable = 'referred';
CREATE TEMP VIEW all_gaps AS
    SELECT model, metric, difference, ci_low, ci_high, p_holm, count(p_value) OVER (PARTITION BY task, metric) AS tests
    FROM gaps SEMI JOIN parents USING (task, model) WHERE metric IN ('auroc', 'iou');
CREATE TEMP VIEW rate_gaps AS
    SELECT metric, 100 * difference, 100 * ci_low, 100 * ci_high, p_holm, count(p_value) OVER ()
    FROM screening_gaps SEMI JOIN parents USING (model) WHERE unit = 'patient' AND ungradable = 'referred';
CREATE TEMP VIEW rate_pairs AS
    SELECT a.model, a.threshold, a.metric, a.value AS own, a.test_cohort AS own_cohort, b.value AS other,
        b.test_cohort AS other_cohort
    FROM primary_screening a JOIN primary_screening b USING (model, metric);
CREATE TEMP VIEW judged AS
    SELECT c.*, t.threshold, r.value AS readers, r.n_images, m.value AS models
    FROM reader_comparisons c JOIN thresholds t USING (model, rule)
    JOIN reader_metrics r USING (test_cohort, reference, reader, metric)
    JOIN reader_matched_metrics m USING (test_cohort, reference, reader, model, rule, metric);
CREATE TEMP MACRO rounded_up(n) AS ceil(n / 10 ** greatest(floor(log10(n)) - 1, 0)) * 10 ** greatest(floor(log10(n)) - 1, 0);
CREATE TEMP MACRO about(wanted) AS (SELECT value FROM meta WHERE key = wanted);
CREATE TEMP MACRO setting(path) AS json_extract_string(about('settings'), '$.' || path);

-- Sampled cohorts and chosen thresholds, before the phrases that would match parts of theirs

CREATE TEMP VIEW phases AS
    SELECT cohort, sum(n_patients) AS patients, sum(n_drawn) AS drawn, sum(n_graded) AS graded, count(*) AS strata
    FROM sampling_strata WHERE split = 'test' GROUP BY cohort;
CREATE TEMP VIEW chosen AS
    SELECT *, if(target = 'referred', 1000, 1) * target_value AS aim FROM chosen_thresholds WHERE metric = 'sensitivity';

--: on @ are weighted, so that the # graded patients stand for all #;
SELECT cohort, graded, patients FROM phases;

--: test set of @ held # patients. In the second, # were drawn ~ # strata~, and # were graded
SELECT cohort, patients, drawn, strata, graded FROM phases;

--: On @, # readers graded # photographs; they disagreed on #[, and # were adjudicated]
SELECT cohort, len(readers), n_images, n_disagreed, n_adjudicated FROM gradings;

--: got no label: [# ungradable][, ][# anomalous][, ][# unresolved][, ][# awaiting]
SELECT n_ungradable, n_anomalous, n_unresolved, n_awaiting_adjudicator FROM gradings;

--: sensitivity is # (95% interval # to #) and specificity is # (# to #). They rest on # graded patients with glaucoma and # without
SELECT model AS _model, test_cohort AS _cohort, a.value, 100 * a.ci_low, a.ci_high, b.value, 100 * b.ci_low, b.ci_high,
    a.n_patients, b.n_patients
FROM primary_screening a JOIN primary_screening b USING (model, test_cohort)
WHERE (a.metric, b.metric) = ('sensitivity', 'specificity');

--: threshold of #, it misses an estimated # of glaucoma photographs and wrongly flags an estimated # of normal
SELECT model AS _model, test_cohort AS _cohort, a.threshold, 1 - a.value, 1 - b.value
FROM metrics_in_use a JOIN metrics_in_use b USING (model, test_cohort) WHERE (a.metric, b.metric) = ('sensitivity', 'specificity');

--: To catch # of patients with glaucoma on @ with ~, refer from a score of #
--: To refer at most # of 1,000 patients on @ with ~, refer from a score of #
SELECT model AS _model, aim, test_cohort, threshold FROM chosen;

--: should catch # (# to #) of those with glaucoma, and refer # (# to #) of 1,000 at ~ prevalence of #. The chance that it ~ than # is #
SELECT model AS _model, s.value, 100 * s.ci_low, s.ci_high, 1000 * r.value, 1000 * r.ci_low, 1000 * r.ci_high,
    s.prevalence, aim, s.miss_chance
FROM chosen s JOIN chosen_thresholds r USING (model, test_cohort, target) WHERE r.metric = 'referred';

--: Any threshold from # to # reaches both targets in the patients of @
SELECT a.threshold, b.threshold, test_cohort FROM chosen a JOIN chosen b USING (model, test_cohort)
WHERE (a.target, b.target) = ('referred', 'sensitivity');

--: to catch # of patients with glaucoma
--: to refer at most # of 1,000 patients
SELECT aim FROM chosen;

-- Gaps and results

-- These come first, since later phrases would match parts of them.
--: counts for groups of at least 10

--: about # for a @ of at least #
SELECT goal_chance, metric, goal FROM meta_analysis

--: over 95% for a @ of at least #
--: under 5% for a @ of at least #
SELECT metric, goal FROM meta_analysis

--: AUROC [of the ~ ][falls][rises][goes] from # on @ to # on @
SELECT a.model AS _model, a.value, a.test_cohort, b.value, b.test_cohort
FROM metrics a JOIN metrics b USING (task, model, metric) WHERE metric = 'auroc';

--: threshold of #, its @ ~ from # on @ to # on @
--: threshold of #, the @ of the ~ from # on @ to # on @
SELECT model AS _model, threshold, metric, own, own_cohort, other, other_cohort FROM rate_pairs;

--: gap in @ is # points (95% interval # to #[, paired by patient]; Holm-adjusted p #)[, ~ of # tested]
FROM rate_gaps;

--: gap in @ is # points, with no interval
SELECT metric, 100 * (own - other) FROM rate_pairs;

--: referred (# on @ and # on @)
SELECT a.value, a.test_cohort, b.value, b.test_cohort FROM ungradable_rates a JOIN ungradable_rates b USING (model, unit)
WHERE unit = 'photograph' AND a.attribute IS NULL AND b.attribute IS NULL;

--: gap in @ is # (95% interval # to #[, paired by patient]; Holm-adjusted p #)[, ~ of # tested]
SELECT metric, difference, ci_low, ci_high, p_holm, tests FROM all_gaps;

--: gap in @ is #, with no interval
SELECT metric, difference FROM all_gaps;

--: @ of # when tested on @. [95% interval # to #][No interval: ~], from # photographs of # patients
SELECT model AS _model, metric, value, test_cohort, ci_low, ci_high, n_images, n_patients FROM metrics;

--: On all # photographs of @ that it never saw, test or not, its AUROC is # (95% interval # to #)
SELECT model AS _model, n_images, test_cohort, value, ci_low, ci_high FROM whole_cohort_metrics WHERE metric = 'auroc';

--: threshold of #, it misses # of # glaucoma photographs and wrongly flags # of # normal
SELECT model AS _model, cohort AS _cohort, threshold,
    count(*) FILTER (label = 'glaucoma' AND score < threshold), count(*) FILTER (label = 'glaucoma'),
    count(*) FILTER (label = 'normal' AND score >= threshold), count(*) FILTER (label = 'normal')
FROM tested JOIN in_use USING (model) GROUP BY ALL;

--: # photographs of # patients, # with glaucoma. Up and left
SELECT cohort AS _cohort, count(*), count(DISTINCT patient_group), count(*) FILTER (label = 'glaucoma')
FROM tested GROUP BY cohort, model;

--: cup-to-disc ratio was measured on #
SELECT test_cohort AS _cohort, n_images FROM baselines;

--: its [weighted ]AUROC is #, against # for the vertical cup-to-disc ratio alone on the same # photographs[ (difference #, 95% interval # to #, paired by patient; [Holm-adjusted ]p #)]
SELECT model AS _model, auroc, baseline_auroc, n_images, difference, ci_low, ci_high, p_holm FROM baseline_comparisons;

--: That leaves out [# photographs without a ratio][ and ][# photographs that the cup segmenter learnt from]
SELECT n_without_ratio, n_learnt_from FROM baseline_comparisons;

--: on # photographs of @, the measured cup-to-disc ratio has a mean absolute error of #, a bias of # (measured minus expert), and [95% limits of agreement of # to #]
SELECT max(n_images), cohort, max(value) FILTER (statistic = 'mean_absolute_error'),
    max(value) FILTER (statistic = 'mean_error'), max(value) FILTER (statistic = 'lower_limit'),
    max(value) FILTER (statistic = 'upper_limit')
FROM ratio_agreement GROUP BY cohort, reference;

--: The cup segmenter learnt from # photographs of @
SELECT count(DISTINCT image_id), cohort FROM cup_ratios JOIN splits USING (image_id) WHERE learnt_from GROUP BY cohort;

--: includes the # photographs that it had learnt from
SELECT count(*) FROM cup_ratios WHERE learnt_from;

--: # photographs by tenths ~ Slope # (ideally 1), intercept # (ideally 0)
SELECT model AS _model, test_cohort AS _cohort, a.n_images, s.value, i.value
FROM metrics a JOIN metrics s USING (model, test_cohort) JOIN metrics i USING (model, test_cohort)
WHERE (a.metric, s.metric, i.metric) = ('auroc', 'calibration_slope', 'calibration_intercept');

--: With # subgroups
SELECT model AS _model, test_cohort AS _cohort, count(*) FROM subgroups s JOIN metrics m USING (task, model, test_cohort, metric)
WHERE s.n_images < m.n_images AND metric IN ('auroc', 'iou') GROUP BY task, model, test_cohort;

-- Readers

--: vote of # readers
--: Against # readers
--: each of the # readers
SELECT count(DISTINCT reader) FROM reader_metrics WHERE reader != 'majority' GROUP BY test_cohort;

--: threshold of #, on the # photographs that both graded, its balanced accuracy is # against #, a difference of # ([95% interval # to #; Holm-adjusted p #][no interval~])
SELECT model AS _model, test_cohort AS _cohort, threshold, n_images, models, readers, difference, ci_low, ci_high, p_holm
FROM judged WHERE metric = 'balanced_accuracy';

--: @ is # against #, a difference of # ([95% interval # to #; Holm-adjusted p #][no interval~])
SELECT model AS _model, test_cohort AS _cohort, split_part(metric, '_', -1), models, readers, difference, ci_low, ci_high, p_holm
FROM judged;

--: does better than #
--: does worse than #
--: not shown to differ from #
--: cannot be compared with #

--: threshold of #, its balanced accuracy minus
--: threshold of # (
SELECT model AS _model, threshold FROM in_use;

--: # ([# to #][no interval~]) for @
SELECT model AS _model, test_cohort AS _cohort, difference, ci_low, ci_high, reader FROM judged WHERE metric = 'balanced_accuracy';

--: On the # photographs that both graded.
SELECT test_cohort AS _cohort, n_images FROM judged;

--: # photographs of # patients. Up and left is better, and the model
SELECT model AS _model, cohort AS _cohort, count(*), count(DISTINCT patient_group) FROM tested GROUP BY ALL;

--: by balanced accuracy, at ~ threshold of #
SELECT model AS _model, threshold FROM in_use;

-- The decision

--: About # patients would be needed to show

-- 80% power for a two-sided test at 0.05 / 3, which is the level with two models.
--: About # patients would be needed to tell the AUROCs
SELECT rounded_up(ceil(n_patients * ((2.393980 + 0.841621) / 1.959964 * (1 - if(difference > 0, c.ci_low, c.ci_high) / difference)) ** 2))
FROM comparisons c JOIN metrics USING (task, test_cohort, metric) WHERE metric = 'auroc' AND difference != 0;

--: Tested on @: # photographs of # patients. Ranges
SELECT cohort, count(*), count(DISTINCT patient_group) FROM used
WHERE task = 'classification' AND split = 'test' AND label NOT NULL GROUP BY cohort;

--: A bar runs from 0 to 100%

-- Screening

--: refer [about #][up to #] and [would ][miss about #][could miss up to #] of the # with glaucoma
SELECT model AS _model, test_cohort AS _cohort,
    1000 * s.value, 1000 * s.ci_high, 1000 * o.value, 1000 * o.ci_high, 1000 * s.prevalence
FROM primary_screening s JOIN primary_outcomes o USING (model, test_cohort)
WHERE s.metric = 'referred' AND o.outcome = 'false_negative';

--: refers from a score of #
--: The threshold is # (
SELECT model AS _model, threshold FROM primary_screening;

--: # of # patients with glaucoma were referred, a sensitivity of # ([95% interval # to #][no ~])
--: # of # without it were not, a specificity of # ([# to #][no ~])
SELECT model AS _model, test_cohort AS _cohort, o.mean_count, s.n_patients, s.value, 100 * s.ci_low, s.ci_high
FROM primary_screening s JOIN primary_outcomes o USING (model, test_cohort)
WHERE (s.metric, o.outcome) IN (('sensitivity', 'true_positive'), ('specificity', 'true_negative'));

--: means # referred (# to #) and # missed (# to #)
SELECT model AS _model, test_cohort AS _cohort,
    1000 * s.value, 1000 * s.ci_low, 1000 * s.ci_high, 1000 * o.value, 1000 * o.ci_low, 1000 * o.ci_high
FROM primary_screening s JOIN primary_outcomes o USING (model, test_cohort)
WHERE s.metric = 'referred' AND o.outcome = 'false_negative';

--: Of those referred, # ([# to #][no ~])
SELECT model AS _model, test_cohort AS _cohort, value, 100 * ci_low, ci_high FROM primary_screening WHERE metric = 'ppv';

--: refused by the model: # of # photographs. ~ sensitivity is [#][unknown] and specificity [#][unknown]
SELECT model AS _model, test_cohort AS _cohort, count, total, a.value, b.value
FROM ungradable_rates r JOIN screening a USING (model, test_cohort) JOIN screening b USING (model, test_cohort)
WHERE attribute IS NULL AND (r.unit, a.unit, b.unit) = ('photograph', 'patient', 'patient')
    AND (a.ungradable, b.ungradable, a.metric, b.metric) = ('left out', 'left out', 'sensitivity', 'specificity');

--: finder alone judges # photographs ungradable ~ sensitivity is [#][unknown] and specificity [#][unknown]
SELECT model AS _model, test_cohort AS _cohort, (
    SELECT count(*) FROM tested t JOIN disc_checks k USING (image_id)
    WHERE t.model = a.model AND t.cohort = a.test_cohort AND t.gradable IS NULL AND NOT k.gradable
), a.value, b.value
FROM screening a JOIN screening b USING (model, test_cohort, unit, ungradable)
WHERE unit = 'patient' AND ungradable LIKE '%finder%' AND (a.metric, b.metric) = ('sensitivity', 'specificity');

--: derived for a prevalence of #
SELECT prevalence FROM primary_screening;

--: prevalence of #[~; from # test patients]
SELECT model AS _model, test_cohort AS _cohort, any_value(prevalence), sum(count) FROM primary_outcomes GROUP BY ALL;

--: no patient id for # of these # photographs
SELECT cohort AS _cohort, count(*) FILTER (NOT has_patient_id), count(*) FROM tested GROUP BY cohort, model;

--: @ of at least #
SELECT metric, bound FROM verdicts WHERE goal = 'minimum';

--: within # points
--: margin of # percentage points
SELECT -100 * bound FROM verdicts WHERE goal != 'minimum';

--: @: # against #, a difference of # points (# to #)
SELECT model AS _model, test_cohort AS _cohort, metric, model_value, comparator_value, 100 * value, 100 * ci_low, 100 * ci_high
FROM verdicts WHERE unit = 'patient' AND ungradable = 'referred';

--: @: # (# to #),
SELECT model AS _model, test_cohort AS _cohort, metric, value, 100 * ci_low, ci_high
FROM verdicts WHERE unit = 'patient' AND ungradable = 'referred';

--: too few patients to tell (# tested)
SELECT model AS _model, test_cohort AS _cohort, n_patients FROM verdicts WHERE unit = 'patient';

--: ; about # would be needed
--: Of the # goals ~: [# met][, ][# not met][, ][# that this]
--: A difference is clear in # of

--: of # comparisons
SELECT model AS _model, test_cohort AS _cohort, count(p_holm) FROM primary_fairness GROUP BY ALL;

--: reach to a difference of # points
SELECT model AS _model, test_cohort AS _cohort, 100 * abs(unnest([ci_low, ci_high])) FROM primary_fairness;

--: withholds # comparisons
SELECT model AS _model, test_cohort AS _cohort, sum(count) FROM withheld_comparisons
WHERE unit = 'patient' AND ungradable = 'referred' GROUP BY ALL;

--: left # comparisons untested
SELECT model AS _model, test_cohort AS _cohort, count(*) - count(p_holm) FROM primary_fairness GROUP BY ALL;

--: differs most, @ is # where ~, against # where
SELECT model AS _model, test_cohort AS _cohort, metric, value, reference_value FROM fairness WHERE p_holm IS NULL;

--: @ is # where ~, against # where ~ (Holm-adjusted p #)
SELECT model AS _model, test_cohort AS _cohort, metric, value, reference_value, p_holm FROM fairness WHERE unit = 'patient';

--: These are # of # tests of a model
SELECT 4, count(*) FROM metrics SEMI JOIN parents USING (task, model) WHERE metric = 'auroc';

--: # for @[,][)]
SELECT threshold, model FROM primary_screening UNION SELECT threshold, model FROM thresholds;

-- Why, the stress test, attention and shift

--: interval[s], from [between # and ]# photographs. Red
SELECT a.model AS _model, a.other_cohort AS _cohort, a.n_images, b.n_images
FROM explanations a JOIN explanations b USING (model, own_cohort, other_cohort);

--: gap of # on the # photographs that could be measured, # ([# to #][no interval]) goes with ~[, # ([# to #][no interval]) goes with image quality], and # ([# to #][no interval]) is unexplained
WITH parts AS (FROM explanations WHERE measure = 'part_of_gap')
SELECT rest.model AS _model, rest.other_cohort AS _cohort,
    rest.difference + first.difference + coalesce(second.difference, 0), rest.n_images,
    first.difference, first.ci_low, first.ci_high, second.difference, second.ci_low, second.ci_high,
    rest.difference, rest.ci_low, rest.ci_high
FROM parts rest JOIN parts first USING (model, own_cohort, other_cohort)
LEFT JOIN (FROM parts WHERE cause = 'quality') second
    ON (second.model, second.own_cohort, second.other_cohort, first.cause) = (rest.model, rest.own_cohort, rest.other_cohort, 'case mix')
WHERE rest.cause = 'unexplained' AND first.cause != 'unexplained';

--: add up to the gap on # photographs
SELECT model AS _model, other_cohort AS _cohort, n_images FROM explanations WHERE measure = 'part_of_gap';

--: threshold of #, the ~ has a sensitivity of # ([# to #][no interval]) in the third ~ (ratio # to #), and of # ([# to #][no interval]) in the third with the largest (# to #)
SELECT model AS _model, test_cohort AS _cohort, a.threshold, a.value, a.ci_low, a.ci_high, a.ratio_low, a.ratio_high,
    b.value, b.ci_low, b.ci_high, b.ratio_low, b.ratio_high
FROM cup_sensitivity a JOIN cup_sensitivity b USING (model, test_cohort) WHERE a.cup_size = 'smallest' AND b.cup_size = 'largest';

--: changes # of its calls when ~. # ways ~ tried on # photographs
SELECT model AS _model, test_cohort AS _cohort, max(value), count(*), max(n_images)
FROM stress WHERE metric = 'calls_changed' AND change != 'disc blanked' AND change NOT LIKE '% = %' GROUP BY ALL;

--: another value of ~ changes # of its calls
SELECT model AS _model, test_cohort AS _cohort, max(value)
FROM stress WHERE metric = 'calls_changed' AND change LIKE '% = %' GROUP BY ALL;

--: blanked out, its AUROC goes from # to #
SELECT model AS _model, test_cohort AS _cohort, a.value, b.value FROM stress a JOIN stress b USING (model, test_cohort, change)
WHERE (change, a.metric, b.metric) = ('disc blanked', 'auroc_before', 'auroc');

--: At the threshold of #, with 95%
SELECT model AS _model, threshold FROM stress;

--: , at # × # px
SELECT value ->> '$.size[1]', value ->> '$.size[0]' FROM meta WHERE starts_with(key, 'model_');

--: puts # of its attention on the disc[, ~ the # that its maps of other patients give by chance]
SELECT model AS _model, test_cohort AS _cohort, value, other_maps FROM attention WHERE measure = 'mass_in_disc';

--: [95% interval # to #, ]from # photographs of # patients~ An even spread would put # there
SELECT model AS _model, test_cohort AS _cohort, ci_low, ci_high, n_images, n_patients, chance
FROM attention WHERE measure = 'mass_in_disc';

--: The difference is # points (95% interval # to #).
SELECT model AS _model, test_cohort AS _cohort, 100 * excess, 100 * excess_ci_low, 100 * excess_ci_high
FROM attention WHERE measure = 'mass_in_disc';

--: only about # occlusion tiles wide
SELECT model AS _model, test_cohort AS _cohort, 7 * sqrt(4 * chance / pi()) FROM attention WHERE measure = 'mass_in_disc';

--: only about # of a map’s cells wide
SELECT model AS _model, sqrt(4 / pi() * chance * len(map) * len(map[1]))
FROM attention JOIN cams USING (model) WHERE measure = 'mass_in_disc' GROUP BY ALL;

--: left out: [# with no reliable outline of the disc][, and ][# with an empty map].
SELECT model AS _model, test_cohort AS _cohort, n_no_disc, n_no_map FROM attention WHERE measure = 'mass_in_disc';

--: photographs of @ and @ apart, with an AUROC of #. Its 95% interval is # to #, where 0.5 is guessing and 1 is
SELECT group_a, group_b, value, ci_low, ci_high FROM shift WHERE statistic = 'classifier_auroc';

--: photographs of @ and @ ~ lie # times ~ features is #, against # by chance (unadjusted p #)
SELECT group_a, group_b, value / null_mean, value, null_mean, p_value FROM shift WHERE statistic = 'wasserstein_features';

--: # photographs of # patients. Near points
SELECT count(DISTINCT image_id), count(DISTINCT patient_group) FROM embeddings JOIN images USING (image_id)
WHERE x NOT NULL GROUP BY space;

-- Remedies

--: took the test AUROC from # to #, a change of # ([# to #][no interval])[, or [#][all] of its gap of #]
SELECT parent AS _model, target_cohort AS _cohort, parent_auroc, auroc, gain, ci_low, ci_high, share, gap FROM recommendations;

--: Missed cases went from # to # of #, and false referrals from # to # of #
SELECT parent AS _model, target_cohort AS _cohort, parent_missed, missed, n_glaucoma, parent_false_referrals,
    false_referrals, n_images - n_glaucoma
FROM recommendations;

--: Its errors are counted by photograph, at [the ]threshold[s] of #[ without the remedy and # with it]
SELECT parent AS _model, target_cohort AS _cohort, parent_threshold, threshold FROM recommendations;

--: A threshold of # refers as many ~ gave # missed ~ and # false
SELECT parent AS _model, target_cohort AS _cohort, matched_threshold, matched_missed, matched_false_referrals
FROM recommendations;

--: @ by photograph falls from # to #
SELECT model AS _model, test_cohort AS _cohort, metric, before, after FROM local_updates;

--: took the [balanced ]@ [by photograph ]from # to #, a change of # ([# to #][no interval]), [cross-validated ]on # patients.[ The threshold is #]
SELECT model AS _model, test_cohort AS _cohort, split_part(metric, '_', -1), before, after, difference, ci_low, ci_high,
    n_patients, threshold
FROM local_updates;

--: set of @ (# patients), the best remedy ~ AUROC of # against #
SELECT parent AS _model, target_cohort, validation_patients, validation_auroc, parent_validation_auroc FROM remedies;

--: On test, the AUROC changes by # ([# to #][no interval])[, Holm-adjusted p #]
SELECT model_b AS _model, test_cohort AS _cohort, difference, ci_low, ci_high, p_holm FROM comparisons WHERE metric = 'auroc';

--: In # of # folds, a remedy
SELECT parent AS _model, target_cohort AS _cohort, folds_with_remedy - coalesce(folds_on_benchmark, 0), n_folds
FROM recommendations;

--: The advice in # of # folds rests
SELECT parent AS _model, target_cohort AS _cohort, folds_on_benchmark, n_folds FROM recommendations;

--: ratio, which had a weight of #
SELECT 0.6;

--: AUROC there was under #: a prior gain of # ~ counted as # further ~ at least #
SELECT 0.9, 0.05, 15, 0.01;

--: in # of # folds. Few
SELECT parent AS _model, target_cohort AS _cohort, n_folds - folds_with_remedy, n_folds FROM recommendations;

--: on the same # test photographs
SELECT model AS _model, test_cohort AS _cohort, n_images FROM metrics WHERE metric = 'auroc';

--: # random draws
SELECT count(DISTINCT draw) FROM label_draws;

-- Segmentation and discs

--: It found no disc on # of them
SELECT model AS _model, cohort AS _cohort, count(*) FILTER (predicted_pixels = 0) FROM outlined GROUP BY ALL;

--: difference in IoU is # (95% interval # to #; Holm-adjusted p #)
SELECT test_cohort AS _cohort, difference, ci_low, ci_high, p_holm FROM comparisons WHERE metric = 'iou'
UNION SELECT test_cohort, -difference, -ci_high, -ci_low, p_holm FROM comparisons WHERE metric = 'iou';

--: # photographs of # patients. Boxes
SELECT cohort AS _cohort, count(*), count(DISTINCT patient_group) FROM outlined GROUP BY cohort, model;

--: is the better: on # of # photographs
SELECT a.model AS _model, cohort AS _cohort, count(*) FILTER (a.iou > b.iou), count(*)
FROM outlined a JOIN outlined b USING (cohort, image_id) WHERE a.model != b.model GROUP BY a.model, b.model, cohort;

--: its IoU is # on validation and # on test
SELECT avg(iou) FILTER (split = 'validation'), avg(iou) FILTER (split = 'test')
FROM crop_checks JOIN (SELECT DISTINCT image_id, split FROM used WHERE task = 'segmentation') USING (image_id);

--: # photographs came with a disc mask
SELECT count(*) FILTER (disc = 'given') FROM classified;

--: not searched for on # more
SELECT count(*) FILTER (disc_origin = 'no segmenter') FROM classified;

--: Of # photographs without a mask, the disc was found on #, doubtful on # and not found on #
SELECT count(*) FILTER (disc != 'given'), count(*) FILTER (disc = 'found'), count(*) FILTER (disc = 'doubtful'),
    count(*) FILTER (disc = 'not found')
FROM classified;

--: searched the # photographs without a mask
SELECT count(*) FILTER (disc != 'given') FROM classified;

--: Of # photographs, # were judged ungradable
SELECT count(gradable), count(reason) FROM classified;

--: doubtful on # photographs, ~ judged # ungradable
SELECT count(*) FILTER (disc = 'doubtful'), count(reason) FROM classified;

-- Galleries

--: Wrong calls ~ # photographs, page 1 of #
SELECT model AS _model, cohort AS _cohort, count(*) FILTER ((score >= threshold) != (label = 'glaucoma')) AS n, ceil(n / 12)
FROM tested JOIN in_use USING (model) GROUP BY model, cohort, threshold;

--: agree most come first. # photographs, page 1 of #
SELECT model AS _model, cohort AS _cohort, count(*) FILTER (if(score >= threshold, lead < 0, lead > 0)) AS n, ceil(n / 6)
FROM tested JOIN (
    SELECT image_id, count_if(grade SIMILAR TO '(.* )?glaucoma') - count_if(grade IN ('normal', 'nonglaucoma')) AS lead
    FROM readings GROUP BY ALL
) USING (image_id) JOIN in_use USING (model) GROUP BY model, cohort;

--: a predicted disc. [Maps are ~. ][Each map comes ~. ]# photographs, page 1 of #
SELECT model AS _model, cohort AS _cohort, count(*) AS n, ceil(n / 6) FROM tested JOIN cams USING (model, image_id)
GROUP BY model, cohort;

--: the worst first ~ # photographs, page 1 of #
SELECT cohort AS _cohort, count(*) AS n, ceil(n / 12) FROM outlined GROUP BY model, cohort;

--: Crops for the classifiers ~ # photographs, page 1 of #
SELECT count(*) FILTER (disc_origin != 'no segmenter') AS n, ceil(n / 12) FROM classified;

--: any other page. # photographs, page 1 of #
SELECT count(*) AS n, ceil(n / 18) FROM images;

--: conflict come first. # photographs, page 1 of #
SELECT count(*) AS n, ceil(n / 24) FROM copies;

-- The study and its methods

--: quoting: # could change the conclusion
SELECT count(*) FROM warnings WHERE effect = 'could change the conclusion';

--: widen or limit the conclusion (#)
SELECT count(*) FROM warnings WHERE effect = 'widens or limits the conclusion';

--: Notes for information (#)
SELECT count(*) FROM warnings WHERE effect = 'for information';

--: # warnings
SELECT count(*) FROM warnings;

--: Sets of copies found: #
--: copies of a photograph (# sets)
SELECT count(DISTINCT copy_set) FROM copies;

--: left out of a task: #
SELECT count(DISTINCT image_id) FROM left_out;

--: We left # photographs with ~ out of @
SELECT count(DISTINCT image_id), task FROM left_out GROUP BY task, reason;

--: For @, each cohort ~ at most # photographs[ of each label], drawn by patient, which left out # photographs
SELECT task, setting(task || '.sample'), count(DISTINCT image_id) FROM left_out WHERE reason LIKE '%sample' GROUP BY task;

--: table’s # rows, ~ name # photographs
SELECT about('rows_read'), count(*) FROM images;

--: analysed # fundus photographs in # cohorts
SELECT count(DISTINCT image_id), (SELECT count(*) FROM cohorts) FROM used;

--: On @, we analysed # test photographs of # patients, with glaucoma in # of
SELECT cohort, count(DISTINCT image_id), count(DISTINCT patient_group), count(DISTINCT image_id) FILTER (label = 'glaucoma')
FROM used WHERE task = 'classification' AND split = 'test' AND label IS NOT NULL GROUP BY cohort;

--: without a label (#)
SELECT count(DISTINCT image_id) FROM used WHERE label IS NULL AND task = 'classification';

--: without a patient id (#)
SELECT count(DISTINCT image_id) FROM used WHERE NOT has_patient_id;

--: For @ we used [# training][, ][# validation][ and ]# test photographs
SELECT task, count(DISTINCT image_id) FILTER (split = 'train'), count(DISTINCT image_id) FILTER (split = 'validation'),
    count(DISTINCT image_id) FILTER (split = 'test')
FROM used GROUP BY task;

--: photographs were [cropped to the disc with a margin of # disc radii (#)][,][ and][ ][supplied as crops (#)][,][ and][ ][used whole for want of a disc (#)].
SELECT setting('crop.margin'), count(*) FILTER (framing = 'disc'), count(*) FILTER (framing = 'as given'),
    count(*) FILTER (framing = 'whole')
FROM classified;

--: at # × # px for # steps of # photographs with AdamW (one cycle, learning rate # at
SELECT setting(t || '.size'), setting(t || '.size'), setting(t || '.steps'), setting(t || '.batch_size'),
    setting(t || '.learning_rate')
FROM (VALUES ('segmentation'), ('classification')) tasks(t);

--: one pretrained network at # × # px
SELECT setting('classification.size'), setting('classification.size');

--: best on validation (@, IoU #)
SELECT about('cropper'), about('cropper_validation_iou');

--: trained on # cup masks
SELECT about('cup_masks');

--: against # permutations
SELECT setting('shift.permutations');

--: at most # [test ]photographs of each cohort
SELECT setting('why.most_photographs');

--: cross-validated in # folds
SELECT count(DISTINCT fold) FROM folds;

--: For classification we used # photographs
SELECT count(DISTINCT image_id) FROM used WHERE task = 'classification';

--: seed #
SELECT about('seed');

--: run @ was made
--: (run @)
--: adds a cohort to run @.
SELECT value FROM meta WHERE key IN ('run', 'scored_from');

--: published on @ @ UTC
SELECT split_part(about('published'), ' ', 1), split_part(about('published'), ' ', 2);

--: with fundusgap @ (
SELECT about('versions') ->> 'fundusgap';

-- Constants

--: to have an AUROC of # to #[, a sensitivity of # to #][ and a specificity of # to #]
SELECT a.prediction_low, a.prediction_high, b.prediction_low, b.prediction_high, c.prediction_low, c.prediction_high
FROM meta_analysis a
    LEFT JOIN meta_analysis b ON b.model = a.model AND b.metric = 'sensitivity'
    LEFT JOIN meta_analysis c ON c.model = a.model AND c.metric = 'specificity'
WHERE a.metric = 'auroc'

--: mean @ is # (# to #)
--: its one site, the @ is # (# to #)
--: ), @ is # (# to #)
--: ) and @ is # (# to #)
SELECT metric, value, ci_low, ci_high FROM meta_analysis

--: I² is #[ (# to #)]
SELECT i2, i2_low, i2_high FROM meta_analysis

--: @ runs from # at @ to # at @
SELECT metric, a.value, a.site, b.value, b.site FROM site_estimates a JOIN site_estimates b USING (model, metric)

--: @ is # at every site
--: @ stays at # whichever
SELECT metric, value FROM meta_analysis UNION SELECT metric, value FROM site_estimates

--: Leaving out @ moves the mean @ most: from # to #
SELECT site, metric, m.value, l.value FROM leave_one_out l JOIN meta_analysis m USING (model, metric)

--: minus that of the @ classifier is #[ percentage points] (95% interval # to #) over # site
SELECT comparator, value, ci_low, ci_high, n_sites FROM meta_comparisons

--: higher (95% prediction interval # to #)
SELECT prediction_low, prediction_high FROM meta_comparisons

--: at a threshold of #, with ungradable photographs referred
SELECT threshold FROM meta_analysis

--: Over # site
--: # sites, with 95%
--: # site, with 95%
--: # sites at one threshold
--: # site at one threshold
--: mean of all # site
--: results of # site
--: tested at # site
SELECT n_sites FROM meta_analysis UNION SELECT n_sites FROM meta_comparisons

--: 95% prediction
--: are 95% confidence
--: at least 3 sites
--: takes 3 or more test
--: estimated as 0
--: estimate of 0 or 1 was kept, with a continuity correction of 0.5

--: 95%
--: 1,000
--: 2 × 2
--: 7 × 7
--: calibrated score of 0.5
--: can pass 100%
--: 1-Wasserstein
--: at 0.5
--: less 0.5
--: above 0
--: crosses 0
--: of 0 is
--: 1 is perfect
--: spread of 1
--: map has 1
--: 1 / (permutations + 1)
--: whiskers 90%
--: probability of 10%
--: one-sided 2.5%
--: chance of 80%
--: fewer than 5 patients
--: by at least 0.01,
--: Nature Medicine 2025;31:3283
--: BMJ 2024;385:e078378
