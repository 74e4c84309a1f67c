"""Lesson 06's claims, from its own cells, on seeds that it doesn't use."""

import re
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lnlib
from lnlib import nn
from lnlib.experiments import train_transformer
from lnlib.explorers import pre_ln_vs_post_ln as explore
from tools.course.lessons import find_lessons, tagged
from tools.course.running import definitions, run_cell

SEEDS = range(600, 603)
MORE_SEEDS = range(600, 608)

lesson = definitions("06")
lesson.residual_block = lnlib.use("residual_block", lesson.my_residual_block)
lesson.warmup_rate = lnlib.use("warmup_rate", lesson.my_warmup_rate)
GAVE_UP = lesson.STEPS


@cache
def run(placement, rate, seed, warmup, depth, norm, scale):
    return lesson.run(placement, rate, seed, warmup, depth, norm, scale)


def runs(placement, rate=0.016, warmup=0, depth=4, norm="layer", scale=1, seeds=SEEDS):
    return [run(placement, rate, seed, warmup, depth, norm, scale) for seed in seeds]


def steps(placement, rate=0.016, **settings):
    return np.median([len(losses) for losses in runs(placement, rate, **settings)])


def by_rate(placement, **settings):
    return {rate: steps(placement, rate, **settings) for rate in lesson.RATES}


def best(placement, **settings):
    return min(by_rate(placement, **settings).values())


@pytest.mark.parametrize(("placement", "warmup"), [("post", 5), ("pre", 0)])
def test_the_lesson_builds_the_documented_run(placement, warmup):
    documented = train_transformer(placement, depth=4, warmup=warmup, steps=8, seed=600)
    losses = lesson.train(lesson.transformer(placement, 600), 0.008, warmup, 600, steps=8)
    assert list(losses) == pytest.approx(documented.losses, rel=1e-3)


def first_losses(placement="pre"):
    return list(lesson.train(lesson.transformer(placement, 600), 0.008, 0, 600, steps=4))


def test_the_answers_give_the_numbers_that_flow_on(monkeypatch):
    usual = first_losses()
    with monkeypatch.context() as patch:
        patch.setattr(lesson, "warmup_rate", lambda step, peak, warmup: 0.0)
        assert first_losses()[0] == usual[0] and first_losses()[1] != usual[1]
    monkeypatch.setattr(lesson, "residual_block", lambda x, f, norm, _: x - f(norm(x)))
    assert first_losses()[0] != usual[0]


@pytest.mark.parametrize("placement", ["pre", "post"])
def test_an_answer_that_works_out_both_placements_trains_alike(monkeypatch, placement):
    def both(x, branch, norm, placement):
        return {"pre": x + branch(norm(x)), "post": norm(x + branch(x))}[placement]

    usual = first_losses(placement)
    monkeypatch.setattr(lesson, "residual_block", lnlib.use("residual_block", both))
    assert first_losses(placement) == pytest.approx(usual, rel=1e-5)


@given(st.integers(0, 2**32))
def test_only_pre_ln_has_a_direct_way_back(seed):
    x = 3 * np.random.default_rng(seed).standard_normal(8)
    assert lesson.jacobian(x, "pre") == pytest.approx(np.eye(8), abs=1e-5)
    post = lesson.jacobian(x, "post")
    assert np.linalg.matrix_rank(post, tol=1e-3) < 8
    assert lesson.jacobian(10 * x, "post") == pytest.approx(post / 10, abs=1e-4)


def last_layer(placement, depth):
    """The stream's sd and the gradient's length, as medians."""
    seeds = range(700, 721)
    profiles = [explore.profile(lesson.transformer, placement, depth, seed) for seed in seeds]
    return np.median(profiles, axis=0)[:, -1]


def test_post_ln_keeps_its_stream_at_one_and_its_last_gradient_large():
    for depth in (6, 48):
        sd, gradient = last_layer("post", depth)
        assert sd == pytest.approx(1, abs=1e-3) and 1 < gradient < 2


def test_pre_ln_grows_its_stream_as_the_root_of_the_depth_and_shrinks_its_last_gradient():
    sd_ratio, gradient_ratio = last_layer("pre", 48) / last_layer("pre", 6)
    assert sd_ratio == pytest.approx(np.sqrt(48 / 6), rel=0.25)
    assert 1.6 < 1 / gradient_ratio < 2.8


def test_only_pre_ln_s_stream_grows_from_block_to_block():
    for seed in SEEDS:
        assert lesson.stream_sizes("post", seed)[1:] == pytest.approx([1] * 4, abs=1e-3)
        assert np.all(np.diff(lesson.stream_sizes("pre", seed)) > 0)


def test_of_the_four_runs_only_post_ln_without_a_warm_up_fails():
    for losses in runs("post"):
        assert np.mean(losses[-50:]) == pytest.approx(np.log(10), abs=0.1)
    assert 25 < steps("pre") < 50
    assert steps("pre") < steps("pre", warmup=100) < steps("post", warmup=100) < GAVE_UP


def test_post_ln_learns_without_a_warm_up_only_at_low_rates():
    cold = by_rate("post")
    assert cold[0.004] < 130
    assert cold[0.016] == cold[0.032] == GAVE_UP
    assert max(by_rate("post", warmup=100).values()) < 140


def test_pre_ln_learns_at_every_rate_and_is_fastest_at_its_best():
    assert max(by_rate("pre").values()) < 100
    assert best("pre") < 0.8 * min(best("post"), best("post", warmup=100))


def test_variety_gives_the_numbers_of_the_worked_example():
    def of(*tokens):
        return lesson.variety(np.reshape(tokens, (1, 2, 1)))

    assert [of(1, -1), of(4, 2), of(2, 1), of(7, 5)] == pytest.approx([1, 0.1, 0.1, 1 / 37])
    assert of(*np.array([4, 2]) / np.sqrt(10) + 3) == pytest.approx(0.006, abs=5e-4)


@given(st.integers(0, 2**32), st.floats(0.01, 100))
def test_dividing_all_tokens_alike_leaves_the_variety(seed, divisor):
    x = np.random.default_rng(seed).normal(2, 1, (2, 8, 4))
    assert 0 < lesson.variety(x) < 1
    assert lesson.variety(x / divisor) == pytest.approx(lesson.variety(x))


def early_variety(placement, **settings):
    found = [lesson.variety_by_step(placement, 0.016, seed, **settings)[-1] for seed in MORE_SEEDS]
    return np.median(found)


def test_only_post_ln_with_layer_norm_and_no_warm_up_collapses_in_ten_steps():
    assert early_variety("post") < 1e-6
    assert early_variety("post", warmup=100) > 3e-3 and early_variety("pre") > 3e-3
    assert early_variety("post", norm="batch") > 0.03


def test_the_variety_falls_at_the_sum_where_a_branch_outweighs_the_stream():
    rows = np.array([lesson.walk_through_post_ln(seed) for seed in MORE_SEEDS])
    before, summed, normed, times_larger = rows.transpose(2, 0, 1)
    assert np.all(np.median(summed / before, axis=0) < 0.6)
    assert np.all(np.median(normed / summed, axis=0) > 0.7)
    assert np.all(np.median(times_larger, axis=0) > 1)


def test_untrained_branches_already_make_tokens_more_alike_but_are_not_yet_large():
    found = []
    for seed in MORE_SEEDS:
        model = lesson.transformer("post", seed)
        x = model.layers[0](lesson.probe)
        branches = [layer.branch(x) for layer in model.layers[1].layers]
        found.append([(lesson.variety(y) / lesson.variety(x), y.std() / x.std()) for y in branches])
    kept, times_larger = np.median(found, axis=0).T
    assert np.all(kept < 0.8) and np.all(times_larger < 1)


def test_the_first_step_changes_a_branch_s_output_mostly_by_a_shared_vector():
    for seed in SEEDS:
        model = lesson.transformer("post", seed)
        x, branch = model.outputs(lesson.probe)[1], model.layers[2].feed_forward.branch
        before = branch(x)
        next(lesson.train(model, 0.016, 0, seed))
        change = branch(x) - before
        assert lesson.variety(change) < 0.5 * lesson.variety(x) and change.std() > 0.2


@pytest.mark.parametrize("trained_as", ["post", "pre"])
def test_the_placement_and_not_the_weights_decides_the_collapse(trained_as):
    for seed in MORE_SEEDS:
        damaged = lesson.after_ten_steps(trained_as, seed)
        post, pre = (lesson.variety_by_layer(*damaged, placement) for placement in ("post", "pre"))
        assert 30 * post[-1] < pre[-1]
        assert pre[-1] / pre[-3] > 0.4 > post[-1] / post[-3]


@cache
def lowest_variety(rate, seed):
    """The lowest variety of a whole Post-LN run, and whether that run learned."""
    found = lesson.variety_by_step("post", rate, seed, steps=GAVE_UP)
    return min(found), len(found) <= GAVE_UP


def test_a_shallow_collapse_can_heal_and_a_deep_one_stays():
    mild, harsh = ([lowest_variety(rate, seed) for seed in MORE_SEEDS] for rate in (0.008, 0.016))
    shallow = [learned for lowest, learned in mild if 1e-5 < lowest < 3e-3]
    deep = [learned for lowest, learned in harsh if lowest < 1e-7]
    assert len(shallow) >= 3 and np.mean(shallow) > 0.5
    assert len(deep) >= 5 and not any(deep)


def test_batch_norm_helps_post_ln_less_than_pre_ln_does_and_not_at_twice_the_rate():
    # Rounding decides whether a slow run learns in time, so a share needs many seeds.
    batch, post, pre = (
        np.array([len(losses) for losses in runs(placement, norm=norm, seeds=range(600, 640))])
        for placement, norm in [("post", "batch"), ("post", "layer"), ("pre", "layer")]
    )
    assert np.mean(post < GAVE_UP) < 0.1
    assert np.mean(batch < GAVE_UP) == pytest.approx(0.4, abs=0.2)
    assert pre.max() < 100 and 1.5 * np.median(pre) < np.median(batch)
    assert steps("post", 0.032, norm="batch") == GAVE_UP


def test_removing_the_norms_slows_learning_unless_the_branches_are_small():
    found = []
    for (norm, scale), rate in lesson.BEST_RATES.items():
        grid = by_rate("pre", norm=norm, scale=scale)
        assert grid[rate] < 1.25 * min(grid.values())
        found.append(grid[rate])
    plain, normed, small, both = found
    assert 1.8 < plain / normed < 3.8
    assert small < normed and both < normed and small < 1.15 * both


def test_six_blocks_with_no_norm_fail_across_the_grid_while_pre_ln_learns():
    for seed, rate in enumerate(lesson.RATES[:3], start=600):
        assert len(lesson.run("pre", rate, seed, depth=6, norm="none")) == GAVE_UP
    assert steps("pre", depth=6, norm="none", warmup=100) == GAVE_UP
    assert steps("pre", depth=6) < 100


def test_the_deeper_post_ln_is_the_gentler_its_start_must_be():
    assert steps("post", depth=2) < 100
    assert steps("post", depth=12, warmup=100) == GAVE_UP


@cache
def model_answer():
    """The names that the open task's model answer makes, on our seeds."""
    (source,) = find_lessons(["06"])
    answers = "".join(cell.source for cell in source.source_cells() if tagged(cell, "answer"))
    (block,) = re.findall(r"```python\n(.*?)```", answers, re.DOTALL)
    names = dict(vars(lesson))
    run_cell(block.replace("range(3)", repr(MORE_SEEDS[:7])), names)
    return names


def final_losses(*settings, seeds=SEEDS):
    return [model_answer()["final_loss"](*settings, seed) for seed in seeds]


def test_pre_ln_needs_a_warm_up_at_a_high_enough_rate_and_then_fails_even_so():
    assert np.median(model_answer()["cold"]) > lesson.LEARNED > np.median(model_answer()["warm"])
    assert np.median(final_losses("pre", 0.128, 100)) > 1


def test_trained_past_its_warm_up_post_ln_stays_learned_only_at_the_lower_rate():
    assert np.median(final_losses("post", 0.016, 100)) < lesson.LEARNED
    assert max(final_losses("post", 0.032, 100, seeds=MORE_SEEDS[:5])) > 1.6


@pytest.mark.parametrize(("placement", "count"), [("post", 24), ("pre", 25)])
def test_twelve_blocks_have_24_or_25_norms(placement, count):
    layers = nn.walk(lesson.transformer(placement, 0, depth=12))
    assert sum(isinstance(layer, lnlib.LayerNorm) for layer in layers) == count


def pressed(panel, **settings):
    for name, value in settings.items():
        panel.controls[name].value = value
    panel.press()
    return panel


@pytest.fixture
def trainer():
    """The panel that the lesson's own cell makes, and the names that this cell sees."""
    (source,) = find_lessons(["06"])
    (cell,) = (cell for cell in source.source_cells() if "explore.trainer(" in cell.source)
    names = dict(vars(lesson))
    return run_cell(cell.source, names), names


def test_the_trainer_runs_the_lesson_s_model_with_its_settings(trainer):
    panel = pressed(trainer[0], design=("post", "batch"), depth=2, rate=0.016, warmup=0)
    losses = lesson.run("post", 0.016, 0, depth=2, norm="batch")
    assert panel.values["run"] == losses
    assert panel.status.value == f"Learned in {len(losses)} steps."


@pytest.mark.parametrize(
    ("losses", "status"),
    [
        ([2.3, 0.4], "Learned in 2 steps."),
        ([2.3, 2.3, 2.3], "Gave up after 3 steps."),
        ([2.3, np.inf], "Overflowed"),
        ([2.3, np.nan], "Overflowed"),
    ],
)
def test_the_button_runs_an_edited_loop_and_says_how_it_ended(trainer, losses, status):
    panel, names = trainer
    names["train"] = lambda *_settings: iter(losses)
    assert pressed(panel).status.value.startswith(status)
