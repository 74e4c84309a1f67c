# %% [markdown]
# # 06 · Pre-LN against Post-LN
#
# Two Transformers start from the same weights and see the same data. Both use LayerNorm, and they differ only in
# where it stands. One learns its task in about 35 steps. The other is still guessing after 150.
#
# Stranger still, the second one learns if its first steps are made *smaller*. What goes wrong in those steps?
#
# In this lesson you will:
#
# - write the two ways to place a LayerNorm, called Post-LN and Pre-LN, and build a Transformer from your code;
# - train both, and look inside the one that fails to see why;
# - put together the answer to the course's question: why do Transformers use LayerNorm, while CNNs use BatchNorm?

# %% tags=["definition"]
from lnlib import layer_norm
from lnlib.display import colours, picture, plot_seeds, progress, table
from lnlib.explorers import pre_ln_vs_post_ln as explore

# %% [markdown]
# ## Where could the norm go?
#
# First, a reminder of [lesson 04b](04b_tiny_transformer.ipynb). A Transformer turns each token into a vector of features,
# and sends these vectors through a stack of **blocks**. Each block has two parts. Attention lets a token collect
# information from other tokens. Then a small feed-forward network works on each token alone.
#
# We will call either part a **branch**, and write it as $F$. A branch does not replace a token's vector $x$. It works out a
# correction, $F(x)$, which is added to the vector. This is the residual connection:
#
# $$
# x + F(x)
# $$
#
# So a token's vector is a running total, to which one branch after another adds something. That running total is called the
# **residual stream**, or just the stream.
#
# Each branch also comes with one LayerNorm, which we write as LN. Recall what it does: it takes one token's vector, subtracts
# that vector's mean, and divides by its standard deviation (sd). Then it multiplies by a learned scale γ and adds a learned
# shift β. Before training, γ is 1 and β is 0, so every vector comes out with mean 0 and sd 1.
#
# There are two natural places for this norm. It could act on the branch's input, which gives $x + F(\operatorname{LN}(x))$. Or it
# could act on the sum, which gives $\operatorname{LN}(x + F(x))$.

# %% [markdown] tags=["myth"] slide="Which formula did the first Transformer use?"
# ### Myth check: "The original Transformer computes x + F(LN(x))"
#
# You can read this in tutorials. A guess is fine, so vote before you go on: true, partly true or false?
#
# The evidence is the design of the first Transformer (Vaswani et al., 2017), which is drawn below. You need only one detail of it. Start at the bottom left, follow the arrows upwards, and see whether you meet
# the grey branch or the blue norm first.

# %% slide="The Transformer of 2017"
explore.encoder_and_decoder()

# %% [markdown] tags=["verdict"] slide="Add first, then Norm"
# **Verdict: false.** The original Transformer computes LN(x + F(x)), which is called Post-LN. The formula x + F(LN(x)) is the other placement, Pre-LN.
#
# The name of the blue box gives the order: first Add, then Norm. The paper says it in words too: each residual connection is
# "followed by layer normalization".

# %% [markdown] tags=["fold"]
# What the rest of that picture shows
#
# The first Transformer was built to translate, so it has two stacks of blocks. The **encoder** reads the sentence, and the **decoder** writes the translation. The decoder's block has a third
# branch, with which it looks at the encoder's output.
#
# The picture is laid out as in the paper, since you will meet it in many tutorials. Unlike our other diagrams, it puts the branches on the straight line, and sends $x$ round the side.

# %% [markdown]
# Both placements are in use, and each has a name.
#
# - **Post-LN** is $\operatorname{LN}(x + F(x))$. "Post" means after: the norm comes after the sum. This is the design of 2017.
# - **Pre-LN** is $x + F(\operatorname{LN}(x))$. "Pre" means before: the norm comes before the branch. The language model GPT-2
#   (Radford et al., 2019) uses it, and so did our Transformer in lessons 04b and 05.
#
# We will call one branch, together with its sum and its norm, a **residual layer**. A block has two branches, so it is made of two
# residual layers.

# %% [markdown] tags=["myth"] slide="Which way does the gradient go back?"
# ### Myth check: "In Post-LN, gradients bypass the norm"
#
# In training, the gradient starts at the loss and travels backwards through every layer, to reach the early weights. Tutorials
# sometimes say that Post-LN gives it a path that goes around the norm, on which it arrives unchanged. Vote first: true, partly true or false?
#
# We will draw both placements, write them, and then measure. Here is one residual layer of each kind. Look at the thick line in each.

# %% slide="Post-LN normalizes the stream; Pre-LN only the branch's input"
explore.two_blocks()

# %% [markdown]
# In Post-LN, the norm stands on the stream itself, so the whole running total is normalized again and again. In Pre-LN, the
# branch gets a normalized copy to read, and the stream goes past untouched. Everything in this lesson follows from that difference.

# %% [markdown] tags=["task"]
# ### Exercise: place the norm
#
# Write one residual layer. (Many libraries call it a "residual block", which is why the function has that name.)
#
# `branch` and `norm` are functions, so you can call them as `branch(x)` and `norm(x)`. Each takes an array and returns one of the
# same shape. Return the output of Pre-LN if `placement` is `"pre"`, and that of Post-LN if it is `"post"`.
#
# For example, suppose that `branch` doubles its input, `norm` subtracts 1, and `x = [5]`. Then `"pre"` gives 5 + 2 × (5 − 1), which is
# `[13]`. And `"post"` gives (5 + 2 × 5) − 1, which is `[14]`.


# %% tags=["exercise"] points=1
def my_residual_block(x, branch, norm, placement):
    """One residual layer, with the norm before the branch or after the sum."""
    ### BEGIN SOLUTION
    if placement == "pre":
        return x + branch(norm(x))
    return norm(x + branch(x))
    ### END SOLUTION


lnlib.check("residual_block", my_residual_block)

# %% [markdown] tags=["hint"]
# Both placements add `x` to what the branch returns. In Pre-LN, the branch gets `norm(x)` in place of `x`. In Post-LN, the branch
# gets `x`, and the whole sum goes into `norm`.

# %% [markdown]
# Let us try it on one vector, with the real LayerNorm. Any function can stand in for the branch, so we take `np.flip`, which
# reverses the order of the features.

# %%
residual_block = lnlib.use("residual_block", my_residual_block)

vector = np.array([1.0, 2.0, 3.0, 6.0])
for name, placement in [("Post-LN", "post"), ("Pre-LN", "pre")]:
    output = residual_block(vector, np.flip, layer_norm, placement)
    print(f"{name}: {output}, mean {abs(output.mean()):.2f}, sd {output.std():.2f}")

# %% [markdown]
# Post-LN's output has mean 0 and sd 1, because the norm was its last operation. Pre-LN's output does not, because its last
# operation was the sum. That is also how to tell them apart in anyone's code: look for the last operation.

# %% [markdown]
# ### Measure the way back
#
# Now we can use your function to settle the vote about gradients. We switch the branch off, by using a branch that always returns zeros. Whatever gets through now has come along the
# stream. Then we nudge one input a little, and see how far each output moves. The output's move divided by the nudge is a **slope**.
#
# Four inputs and four outputs give a table of 4 × 4 slopes, which is called the **Jacobian**.
#
# Why do these slopes matter on the way back? Suppose that the loss rises by 2 for each unit that an output rises. If that output moves 0.5 for each unit of an input, then the loss rises by 2 × 0.5 = 1 for each unit of that input.
# So an input's gradient is the output's gradient times the slope, added up over all the outputs. The slopes decide how much gradient gets back.
#
# What would a clear path look like? Each output would move exactly as far as its own input, and would ignore the other inputs. So the table
# would have ones on its diagonal, and zeros everywhere else. With such slopes, each input gets exactly the gradient of its own output.


# %% tags=["definition"]
def jacobian(x, placement, nudge=1e-6):
    """The slopes of a residual layer whose branch, np.zeros_like, returns zeros."""
    before = residual_block(x, np.zeros_like, layer_norm, placement)
    slopes = np.zeros((len(x), len(x)))
    for i in range(len(x)):
        nudged = x.copy()
        nudged[i] += nudge
        after = residual_block(nudged, np.zeros_like, layer_norm, placement)
        slopes[:, i] = (after - before) / nudge
    return slopes


# %%
residual_block = lnlib.use("residual_block", my_residual_block)

jacobians = {
    "Pre-LN": jacobian(vector, "pre"),
    "Post-LN": jacobian(vector, "post"),
    "Post-LN, input 10 times larger": jacobian(10 * vector, "post"),
}

# %% tags=["drawing"] slide="The slopes along the stream, with the branch switched off"
alt = (
    "Three tables of 4 by 4 slopes. Pre-LN's has 1 on the diagonal and 0 elsewhere. "
    "Post-LN's has values from -0.21 to 0.40, and none is 1. With an input 10 times "
    "larger, Post-LN's values are a tenth of those."
)
with picture(alt, columns=3, size=(8, 2.9)) as panels:
    for axes, (title, slopes) in zip(panels, jacobians.items(), strict=True):
        axes.imshow(slopes, cmap="RdBu", vmin=-2, vmax=2)
        for (i, j), slope in np.ndenumerate(slopes):
            axes.text(j, i, f"{slope:z.2f}", ha="center", va="center")
        axes.set(title=title, xlabel="input that is nudged", ylabel="output")
        axes.set_xticks(range(4), range(1, 5))
        axes.set_yticks(range(4), range(1, 5))

# %% [markdown] tags=["verdict"] slide="It is Pre-LN that has a path around the norm"
# **Verdict: false.** In Post-LN every path back runs through the norm. It is Pre-LN that has a path around it.
#
# Pre-LN's table has the ones and zeros of a clear path. Post-LN's does not, so the gradient is changed at every residual layer.
#
# The third table shows one way in which it is changed. The norm divides by the sd of its input. An input that is 10 times larger has
# an sd that is 10 times larger, so the same nudge moves the output only a tenth as far. The larger a norm's input, the less gradient gets back through it.
# [Lesson 07](07_backward_pass.ipynb) works out these slopes exactly.

# %% [markdown]
# ## A Transformer from your code
#
# We have seen that Post-LN changes the gradient on its way back, and that a norm lets less of it through when its input is large. But slopes alone do not tell us whether a model learns. To see that, we need a task that a small Transformer can learn in a moment. Ours is to reverse
# 8 digits: given `3 1 4 1 5 9 2 6`, answer `6 2 9 5 1 4 1 3`. Each digit is a token. One example is a sequence of 8 digits,
# and each batch holds 16 new examples.
#
# One thing differs from lessons 04b and 05. Those models predicted the next token, so they were causal: a causal mask hid the later tokens.
# **This Transformer is not causal.** To give the first digit of its answer, it has to read the last digit of the input. So every
# token may look at all eight.


# %% tags=["definition"]
def batches(seed, steps):
    """A list with one batch of (inputs, targets) for each training step."""
    # The same seed also draws the weights. spawn(1) makes a list with one new random
    # generator, so that the digits have nothing to do with the weights.
    rng = np.random.default_rng(seed).spawn(1)[0]
    all_digits = rng.integers(10, size=(steps, 16, 8))
    return [(digits, digits[:, ::-1]) for digits in all_digits]  # ::-1 reverses.


# %% [markdown]
# `lnlib.nn.transformer` builds the model as a list of layers. First comes the embedding, which turns each digit and its position into a
# vector of 32 features. Then come the blocks, and `depth` says how many: 4, unless we say otherwise. At the end, a matrix gives each of the ten digits a score.
#
# We then put your function into every residual layer. `explore.OwnBlock` does that: your code computes the output, and the
# library supplies the gradient. The **seed** picks the random starting weights. The arguments `norm` and `scale` are for later experiments.


# %% tags=["definition"]
def transformer(placement, seed, depth=4, norm="layer", scale=1):
    model = lnlib.nn.transformer(placement, norm, depth, branch_scale=scale, seed=seed)
    for i in range(1, depth + 1):  # Layer 0 is the embedding, and the blocks follow it.
        attention = explore.OwnBlock(residual_block, model.layers[i].attention)
        feed_forward = explore.OwnBlock(residual_block, model.layers[i].feed_forward)
        model.layers[i] = lnlib.nn.Block(attention, feed_forward)
    return model


# %% [markdown]
# Let us look inside before any training. We send one batch through a model of each kind, and measure the size of the stream: the sd of a token's vector, averaged over the tokens.

# %% tags=["definition"]
probe, _ = batches(seed=99, steps=1)[0]  # We always measure on this batch of digits.


def stream_sizes(placement, seed):
    # model.outputs lists each layer's output: the embedding's, then each block's.
    outputs = transformer(placement, seed).outputs(probe)
    return [x.std(axis=-1).mean() for x in outputs[:5]]


# %%
residual_block = lnlib.use("residual_block", my_residual_block)

sizes = {"Post-LN": stream_sizes("post", seed=0), "Pre-LN": stream_sizes("pre", seed=0)}

# %% tags=["drawing"] slide="Post-LN resets the stream's size; in Pre-LN it grows"
header = ["sd of the stream after", "the embedding"]
header += [f"block {number}" for number in range(1, 5)]
table(header, [[name, *(f"{sd:.1f}" for sd in sds)] for name, sds in sizes.items()])

# %% [markdown]
# Post-LN sets the stream back to an sd of 1 after every sum. In Pre-LN, every branch adds something and nothing is ever scaled back, so the stream grows from block to block.
# Keep this in mind, because it will solve our puzzle.
#
# It is also why a Pre-LN model has one extra norm after its last block, the **final norm**. That norm brings the grown stream back to a usual size before the digits are scored.
#
# ## The warm-up
#
# Training changes the weights in small steps, and the **learning rate** sets how large those steps are. As in lesson 04b, we use the method
# Adam. It divides each weight's gradient by the typical size that this gradient has had in recent steps.
#
# On the very first step, Adam has seen only one gradient. So it divides that gradient by its own size, which gives +1 or −1. Nearly every weight
# then moves by the full learning rate, all at once, however small its gradient was. That is a rough start.
#
# A **warm-up** makes the start gentler. The learning rate begins near 0, and climbs to its full value over the first steps.

# %% [markdown] tags=["task"]
# ### Exercise: write the warm-up
#
# Return the learning rate at `step`, which counts from 0. The rate climbs in equal stairs over the first
# `warmup` steps, reaches `peak` on the last of them, and stays there. With `warmup = 0` it is `peak` from the
# start.
#
# For example, with `peak = 0.8` and `warmup = 4`, steps 0 to 5 have the rates 0.2, 0.4, 0.6, 0.8, 0.8, 0.8.


# %% tags=["exercise"] points=1
def my_warmup_rate(step, peak, warmup):
    """The learning rate at this step of a linear warm-up."""
    ### BEGIN SOLUTION
    if step >= warmup:
        return peak
    return peak * (step + 1) / warmup
    ### END SOLUTION


lnlib.check("warmup_rate", my_warmup_rate)

# %% [markdown] tags=["hint"]
# Deal first with the steps after the warm-up, which also covers `warmup = 0`. During the warm-up, each stair is `peak / warmup` high.
# Step 0 already stands on the first stair, step 1 on the second, and so on.

# %% [markdown]
# Here is the training loop, in which your function sets the rate of each step.
#
# The loss is $-\ln q$, averaged over the batch, where $q$ is the probability that the model gave to the right digit. A model that only
# guesses gives each digit a probability of 1/10, so its loss is $-\ln(1/10) \approx 2.3$. A perfect model has a loss of 0. We say that a model has **learned**
# once its loss is below 0.5, and we stop there. If that has not happened after 150 steps, we give up.
#
# One word of Python may be new. `yield` hands out a value, as `return` does, but the function then carries on when the next value is
# wanted. So `train` hands out one loss after each step, and `list(train(...))` collects them all.

# %% tags=["definition"]
STEPS, LEARNED = 150, 0.5


def train(model, rate, warmup, seed, steps=STEPS):
    optimizer = lnlib.nn.Adam(model)
    for step, (inputs, targets) in enumerate(batches(seed, steps)):
        # This runs the model forwards for the loss, and backwards for the gradients.
        loss = lnlib.nn.backpropagate(model, inputs, targets)
        # If the numbers grow too large, the loss shows it, so numpy need not warn us.
        with np.errstate(all="ignore"):
            optimizer.step(warmup_rate(step, rate, warmup))
        yield loss
        if loss < LEARNED:
            break


def run(placement, rate, seed, warmup=0, depth=4, norm="layer", scale=1):
    """Train a new model, and return a list with the loss of each step."""
    model = transformer(placement, seed, depth, norm, scale)
    return list(train(model, rate, warmup, seed))


# %% [markdown] slide="Two placements, with and without a warm-up"
# We now train both placements at a learning rate of 0.016, once with no warm-up and once with a warm-up of 100 steps. Luck plays a part in
# training, so we repeat each of these four with three seeds.
#
# **Predict:** one of these four is the model from the opening puzzle that never learns. Of the other three, which learns first? Does a warm-up speed up Pre-LN, or slow it down?

# %%
residual_block = lnlib.use("residual_block", my_residual_block)
warmup_rate = lnlib.use("warmup_rate", my_warmup_rate)

RATE, SEEDS = 0.016, [0, 1, 2]
cases = [("post", 0), ("post", 100), ("pre", 0), ("pre", 100)]

curves = {}
for placement, warmup in progress(cases, "Training"):
    curves[placement, warmup] = [run(placement, RATE, seed, warmup) for seed in SEEDS]

# %% tags=["drawing", "nbval-ignore-output"] slide="Post-LN without a warm-up never gets past guessing"
LOOKS = {
    ("post", 0): {"label": "Post-LN", "color": colours.POST},
    ("post", 100): {"label": "Post-LN, warm-up", "color": colours.POST, "ls": "--"},
    ("pre", 0): {"label": "Pre-LN", "color": colours.PRE},
    ("pre", 100): {"label": "Pre-LN, warm-up", "color": colours.PRE, "ls": "--"},
}


def plot_losses(axes, runs, label, **look):
    lines = [axes.plot(losses, linewidth=1, **look)[0] for losses in runs]
    lines[0].set_label(label)
    axes.set(xlabel="step", ylabel="loss", ylim=(0, 5))
    axes.legend(loc="upper right", ncols=2)


alt = (
    "Loss against step, with three lines for each case. Post-LN with no warm-up stays "
    "flat at 2.3 for 150 steps. The others fall to 0.5: Pre-LN after about 35 steps, "
    "Pre-LN with a warm-up after about 50, and Post-LN with a warm-up after about 70."
)
with picture(alt) as axes:
    for case in cases:
        plot_losses(axes, curves[case], **LOOKS[case])

# %% [markdown]
# Each line is one run, and it ends where that run has learned.
#
# There is the opening puzzle. Post-LN with no warm-up goes flat at 2.3, the loss of guessing, and stays there. With a warm-up, the very same
# model learns. Pre-LN learns either way. It is fastest with no warm-up, since small first steps only delay it.

# %% [markdown] tags=["myth"]
# ### Myth check: "Post-LN needs a warm-up"
#
# You have seen one learning rate. Would the claim hold at others? Vote first: true, partly true or false?
#
# A fair test tries several rates. We take four, each twice the one before, and keep the same models with 4 blocks. For each run we count the steps that
# it takes to learn, so lower is better. In the picture, a line shows the median, or middle value, of the three seeds. The band around it runs from the lowest to the highest.

# %% tags=["definition"]
RATES = [0.004, 0.008, 0.016, 0.032]

# %%
residual_block = lnlib.use("residual_block", my_residual_block)
warmup_rate = lnlib.use("warmup_rate", my_warmup_rate)

three_cases = [("post", 0), ("post", 100), ("pre", 0)]
trials = [(case, rate) for case in three_cases for rate in RATES]

steps_taken = {}
for case, rate in progress(trials, "Training"):
    placement, warmup = case
    if rate == RATE:
        runs = curves[case]  # We have trained these already.
    else:
        runs = [run(placement, rate, seed, warmup) for seed in SEEDS]
    # A run has one loss for each step, so its length is its number of steps.
    steps_taken[case, rate] = [len(losses) for losses in runs]

# %% tags=["drawing", "nbval-ignore-output"] slide="Pre-LN learns over a much wider range of rates"
alt = (
    "Steps to learn against the learning rate. Post-LN takes about 100 steps at 0.004 "
    "and 0.008, and gives up at 0.016 and 0.032. With a warm-up it takes 60 to 120 "
    "steps. Pre-LN takes about 30 to 60 at every rate."
)
with picture(alt) as axes:
    for case in three_cases:
        by_seed = np.transpose([steps_taken[case, rate] for rate in RATES])
        plot_seeds(axes, RATES, by_seed, marker="o", **LOOKS[case])
    axes.set(xscale="log", xlabel="learning rate", ylabel="steps to learn")
    axes.set_xticks(RATES)
    axes.set_yticks([0, 50, 100, STEPS], [0, 50, 100, "gave up"])
    axes.minorticks_off()
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))

# %% [markdown] tags=["verdict"]
# **Verdict: partly true.** Post-LN needs a warm-up at high learning rates. At a low rate it learns without one.
#
# With no warm-up, Post-LN learns at 0.004. At 0.008 it depends on the seed, which is why the band is so wide there. From 0.016 up it fails.
# The warm-up lets it use those higher rates.

# %% [markdown]
# Now look at Pre-LN's line. It learns at all four rates with no warm-up, and at its best rate it is faster than Post-LN is at any rate. So with
# Pre-LN, much less depends on choosing the rate well.

# %% [markdown] tags=["fold"]
# Why the warm-up looks a little better here than it is
#
# We stop each run as soon as it has learned. A run with a warm-up may stop while its rate is still climbing, so it never has to survive the full rate. If we
# let those Post-LN runs go on for all 150 steps, they are still fine at 0.016. At 0.032, many of them break down.

# %% [markdown] slide="Variety: how much a sequence's tokens differ"
# ## Inside the run that fails
#
# We go back to the puzzle: 4 blocks, a rate of 0.016, and no warm-up. Why can't Post-LN learn?
#
# Think about what the task needs. The model must give a different digit at each of the 8 positions. It reads each answer from the vector at
# that position. So if all 8 vectors became the same, it would give the same answer 8 times. We need a number that says how different they are.
#
# Take a tiny case first: two tokens with one feature each, whose values are 4 and 2. Their mean, 3, is the **shared part**, which both tokens have in common.
# What is left over, +1 and −1, is each token's **own part**.
#
# To measure the size of some numbers, we square them and take the mean, which is called their **mean square**. The own parts have a mean square of (1 + 1) / 2 = 1. The whole values have
# a mean square of (16 + 4) / 2 = 10. The first divided by the second is 0.1, and we call this ratio the **variety**.
#
# A variety of 1 means that the tokens share nothing. A variety of 0 means that they are all the same. Here is what happens to it when we add or divide:
#
# | | Two tokens | Shared part | Own parts | Variety |
# |---|---|---|---|---|
# | Start | 1 and −1 | 0 | +1 and −1 | 1 / 1 = 1 |
# | Add 3 to both | 4 and 2 | 3 | +1 and −1 | 1 / 10 = 0.1 |
# | Then divide both by 2 | 2 and 1 | 1.5 | +0.5 and −0.5 | 0.25 / 2.5 = 0.1 |
#
# Adding the same large number to both tokens lowered the variety, because it drowned their own parts. Dividing both by the same number did not change it, because the own parts
# and the whole values shrank together.
#
# The code below does the same for 8 tokens with 32 features. Then it measures the variety of the stream after the last block, before training and after each of the first ten steps.

# %% tags=["definition"]


def variety(x):
    """x has the shape [examples, tokens, features], so axis 1 runs over the tokens."""
    shared = x.mean(axis=1, keepdims=True)
    own = x - shared
    return np.mean(own**2) / np.mean(x**2)


def variety_by_step(placement, rate, seed, warmup=0, norm="layer", steps=10):
    model = transformer(placement, seed, norm=norm)
    # Item 4 of the outputs is the stream after the fourth block.
    found = [variety(model.outputs(probe)[4])]
    for _ in train(model, rate, warmup, seed, steps):
        found.append(variety(model.outputs(probe)[4]))
    return found


# %%
residual_block = lnlib.use("residual_block", my_residual_block)
warmup_rate = lnlib.use("warmup_rate", my_warmup_rate)

varieties = {}
for placement, warmup in three_cases:
    runs = [variety_by_step(placement, RATE, seed, warmup) for seed in SEEDS]
    varieties[placement, warmup] = runs

# %% tags=["drawing", "nbval-ignore-output"] slide="In Post-LN, ten steps make all the tokens alike"
alt = (
    "Variety after the last block, on a logarithmic axis, over the first ten steps. "
    "All start between 0.1 and 1. Pre-LN, and Post-LN with a warm-up, end at 0.01 to 0.03. "
    "Post-LN with no warm-up falls to less than a millionth."
)
with picture(alt) as axes:
    for case in three_cases:
        plot_seeds(axes, range(11), varieties[case], **LOOKS[case])
    axes.set(xlabel="step", ylabel="variety after the last block", yscale="log")
    axes.legend(loc="lower left")

# %% [markdown]
# The axis is logarithmic: each label is ten times the one below it, and 1e-6 means one millionth.
#
# The variety falls in all three cases. In two of them it is still about 0.01 or more after ten steps. Variety compares squares, so 0.01 means that the tokens' own parts are still a tenth as large as the whole vectors. That is enough for training to work with.
#
# But in Post-LN with no warm-up, it falls to less than a millionth. The own parts are then under a thousandth of the whole, so the 8 tokens have practically the same vector. We say that the stream has **collapsed**.

# %% [markdown] tags=["fold"]
# Can a collapsed model recover?
#
# Yes, if the collapse is not too deep. At a rate of 0.008, the variety often falls to about a thousandth or a ten-thousandth. Most of those runs
# guess for a while, then regain their variety and learn. At 0.016 it usually goes on falling, to below a ten-millionth, and such runs are still guessing when we give up.

# %% [markdown]
# ### Where is the variety lost?
#
# It is tempting to blame the norm's division. Let us check. We take a Post-LN model after those ten steps, and walk through its first four residual layers by hand. In each one we measure
# the variety three times: on the way in, after the sum, and after the norm.
#
# We also note how large the branch's output is, beside the stream that it is added to.


# %% tags=["definition"]
def after_ten_steps(placement, seed):
    """Train for ten steps. Return the digits' vectors and the 8 residual layers."""
    model = transformer(placement, seed)
    list(train(model, 0.016, 0, seed, steps=10))
    layers = []
    for block in model.layers[1:5]:
        layers += [block.attention, block.feed_forward]
    return model.layers[0](probe), layers


def walk_through_post_ln(seed):
    x, layers = after_ten_steps("post", seed)
    rows = []
    for layer in layers[:4]:
        added = layer.branch(x)
        summed = x + added
        normed = layer.norm(summed)
        times_larger = added.std() / x.std()
        rows.append([variety(x), variety(summed), variety(normed), times_larger])
        x = normed
    return rows


# %%
residual_block = lnlib.use("residual_block", my_residual_block)
warmup_rate = lnlib.use("warmup_rate", my_warmup_rate)

walk = walk_through_post_ln(seed=1)

# %% tags=["drawing", "nbval-ignore-output"] slide="The variety is lost at the sum, and hardly at the norm"
table(
    [
        "residual layer",
        "variety on the way in",
        "after the sum",
        "after the norm",
        "branch's sd ÷ stream's sd",
    ],
    [
        [number, *(f"{value:.3f}" for value in row[:3]), f"{row[3]:.1f}"]
        for number, row in enumerate(walk, 1)
    ],
)

# %% [markdown]
# Read any row from left to right. The variety drops at the **sum**, and the norm then changes it far less. This is just what the two tokens showed: adding
# lowers the variety, and dividing does not.
#
# So the branches must be adding nearly the same vector to every token. The last column shows that this vector is large, too: it is larger than the stream itself.
# The branches have become the "add 3 to both" of our small example.
#
# Can't LayerNorm remove that shared vector? No. It looks at one token at a time, so it can't know what the tokens have in common. It subtracts a single
# number from all of a token's features, and the shared vector has a different value in each feature.

# %% [markdown]
# ### Why do the branches add one large vector?
#
# Even before training, a branch gives all tokens rather similar outputs. Attention has not yet learned where to look, so it gives every token roughly the same mixture of all eight. In the feed-forward network, ReLU's outputs are
# never negative. Numbers that are never negative have a positive mean, and that mean is a shared part.
#
# At first these outputs are small. But remember that Adam's first steps move nearly every weight by the full 0.016. That sounds like little, but one output of the feed-forward network adds up 64 weighted inputs. If the 64 small changes all
# push the same way, they can move that output by about 64 × 0.016, which is 1, in a single step.
#
# For the shared part of the inputs, the changes do push the same way, because that part is the same in every token of the batch. The own parts differ from token to token, so their pushes mostly cancel. So the shared part of the output grows fastest.

# %% [markdown]
# ### Then why does the norm's place matter?
#
# The division does not lower the variety itself. But it decides how large the stream is when the *next* branch adds to it. Go back to the two tokens at 4 and 2, and let a second branch add 3.
#
# These tokens have only one feature, so we can't apply a real LayerNorm to them. We imitate just the part that matters here, its division. When tokens are nearly alike, LayerNorm divides them all by nearly the same number, which brings them back to a size of 1.
#
# - **As in Pre-LN**, the stream is left as it is. The tokens become 7 and 5. The stream was already large, so another 3 does less harm than the first did.
#   The variety goes from 0.1 to 1 / 37, or about 0.03.
# - **As in Post-LN**, the stream is first brought back to a size of 1. Its mean square is 10, so we divide by √10, which gives 1.26 and 0.63. Adding 3 now gives 4.26 and 3.63.
#   The stream was small again, so the second 3 does even more harm than the first. The variety goes from 0.1 to about 0.006.
#
# In Pre-LN the stream grows, and each new branch counts for less beside it. In Post-LN the stream is made small again every time, so every branch can drown it again, 8 times in a row.
#
# We can test this explanation. If it is right, the placement is to blame, and not the particular weights that Post-LN learned. So we take the *same* damaged weights, and
# run them through your function twice: once as Post-LN, and once as Pre-LN.


# %% tags=["definition"]
def variety_by_layer(x, layers, placement):
    found = [variety(x)]
    for layer in layers:
        x = residual_block(x, layer.branch, layer.norm, placement)
        found.append(variety(x))
    return found


# %%
residual_block = lnlib.use("residual_block", my_residual_block)
warmup_rate = lnlib.use("warmup_rate", my_warmup_rate)

both_ways = {"post": [], "pre": []}
for seed in SEEDS:
    embedded, damaged = after_ten_steps("post", seed)
    for placement in ["post", "pre"]:
        both_ways[placement].append(variety_by_layer(embedded, damaged, placement))

# %% tags=["drawing", "nbval-ignore-output"] slide="The same weights collapse only when run as Post-LN"
alt = (
    "Variety, on a logarithmic axis, after 0 to 8 residual layers. Run as Post-LN, "
    "it falls along a straight line to less than a millionth. Run as Pre-LN, it "
    "levels off near 0.01."
)
with picture(alt) as axes:
    label = "the weights run as Post-LN"
    plot_seeds(axes, range(9), both_ways["post"], label=label, color=colours.POST)
    label = "the same weights run as Pre-LN"
    plot_seeds(
        axes, range(9), both_ways["pre"], label=label, color=colours.PRE, ls="-."
    )
    axes.set(xlabel="residual layers passed", ylabel="variety", yscale="log")
    axes.legend(loc="lower left")

# %% [markdown]
# Run as Post-LN, the stream loses most of its remaining variety in every residual layer. Run as Pre-LN, the same weights do their harm in the first few layers, and then the
# curve levels off.
#
# That solves the puzzle. **Large first steps make each branch add nearly the same vector to all tokens. Post-LN shrinks the stream before every such addition, so the tokens'
# differences are drowned again and again.** A warm-up helps by keeping the first steps small. Pre-LN helps by letting the stream grow.
#
# The sections that follow try BatchNorm, no norm and other depths. If you are short of time, go on to the recap near the end.

# %% [markdown] tags=["fold"]
# How sure is this explanation?
#
# The test also works the other way round. Take the weights of a Pre-LN model after its first ten steps, by changing `after_ten_steps("post", seed)` to
# `after_ten_steps("pre", seed)`. Run as Post-LN, they lose far more variety too. So the first steps do similar damage to both models, and only Pre-LN can bear it.
#
# This shows how our small model fails. It does not show that every Post-LN model fails in this way. Papers often explain the need for a warm-up by the
# size of the gradients, which we look at near the end of this lesson.

# %% [markdown]
# ### Would BatchNorm do better?
#
# BatchNorm ([lesson 04](04_batch_size.ipynb)) standardizes each feature with that feature's mean and sd over the whole batch. In a Transformer, that means over
# all tokens of all examples. Let us put it in the place of every LayerNorm in the Post-LN model, and change nothing else.
#
# **Predict:** with BatchNorm, will the stream still collapse in the first ten steps?

# %%
residual_block = lnlib.use("residual_block", my_residual_block)
warmup_rate = lnlib.use("warmup_rate", my_warmup_rate)

batch_varieties, batch_curves = [], []
for seed in progress(SEEDS, "Training"):
    batch_varieties.append(variety_by_step("post", RATE, seed, norm="batch"))
    batch_curves.append(run("post", RATE, seed, norm="batch"))

# %% tags=["drawing", "nbval-ignore-output"]
rows = []
for label, found, runs in [
    ("Post-LN", varieties["post", 0], curves["post", 0]),
    ("Post-LN with BatchNorm", batch_varieties, batch_curves),
    ("Pre-LN", varieties["pre", 0], curves["pre", 0]),
]:
    ends = [len(losses) if losses[-1] < LEARNED else "gave up" for losses in runs]
    rows.append([label, f"{np.median(found, axis=0)[-1]:.8f}", *ends])
header = [f"steps to learn, seed {seed}" for seed in SEEDS]
table(["", "median variety after ten steps", *header], rows)

# %% [markdown] tags=["answer"]
# It does not collapse in those steps, and that fits our explanation. A vector that all tokens share is part of each feature's mean over the batch. BatchNorm subtracts that mean, so the shared vector is gone.
#
# The last three columns show that this helps, but is no sure cure. Some runs now learn, though they may take long, and others still fail. Pre-LN learned sooner, and it did so every time.

# %% [markdown] tags=["fold"]
# Why BatchNorm is no sure cure
#
# Three seeds are too few to tell how often it works. We tried 80 other seeds, and about four runs in ten learned.
# The slow runs also depend on how your computer rounds, so your table may differ from your neighbour's.
#
# BatchNorm removes only what the whole batch shares. Attention can add one vector to all 8 tokens of one example, and another vector to all 8 tokens of the next. That drowns the
# tokens' own parts just as well, and the batch's mean does not remove it. This is a likely reason, which we have not tested. At a rate of 0.032, Post-LN with BatchNorm nearly always fails.

# %% [markdown] tags=["myth"]
# ### Myth check: "A norm makes a Transformer learn faster"
#
# If a norm in the wrong place does such harm, why have one at all? Vote first: true, partly true or false?
#
# With no norm, a residual layer is just $x + F(x)$. The branch now reads the stream itself, so a stream that is twice as large gives an output that is about twice as large.
# Suppose that each sum makes the stream 1.5 times as large. Its size then goes 1, 1.5, 2.25, 3.4, and so on. It is multiplied at each layer, like the signal in the deep network of [lesson 01](01_why_normalize.ipynb).
#
# Pre-LN's stream grows too, but in a harmless way. There each branch reads a normalized copy, so what it adds does not get larger when the stream does.
#
# So a norm is one way to stop the multiplying. Another is to use **small branches**: we multiply each branch's output by a fixed number below 1, the `scale`. Our model has 8 branches, and
# we use $1/\sqrt{8}$, which is about 0.35. We try the model with and without its norms, and with and without small branches. Each of the four gets the learning rate that suits it best.

# %% tags=["definition"]
SMALL = 1 / np.sqrt(8)
BEST_RATES = {  # For each (norm, scale).
    ("none", 1): 0.008,
    ("layer", 1): 0.016,
    ("none", SMALL): 0.016,
    ("layer", SMALL): 0.016,
}

# %%
residual_block = lnlib.use("residual_block", my_residual_block)
warmup_rate = lnlib.use("warmup_rate", my_warmup_rate)

steps_by_design = {}
for (norm, scale), rate in progress(BEST_RATES.items(), "Training"):
    runs = [run("pre", rate, seed, norm=norm, scale=scale) for seed in SEEDS]
    steps_by_design[norm, scale] = [len(losses) for losses in runs]

# %% tags=["drawing", "nbval-ignore-output"]
rows = []
for (norm, scale), counts in steps_by_design.items():
    label = "no norm" if norm == "none" else "Pre-LN"
    label += "" if scale == 1 else ", small branches"
    rows.append([label, *counts])
table(["", *(f"steps to learn, seed {seed}" for seed in SEEDS)], rows)

# %% [markdown] tags=["verdict"]
# **Verdict: partly true.** Simply removing the norms makes our Transformer take two or three times as many steps to learn. But with small branches, it learns fast without them.
#
# Compare the upper two rows to see what the norms are worth in the ordinary model. The lower two show that small branches speed up both models, and that the norms then
# bring no further gain on this task.

# %% [markdown]
# So a norm is not the only way to keep a Transformer's numbers at a workable size. Why is it still the usual way? A fixed scale has to be chosen for the depth, and it suits the weights only as they are
# at the start. A norm measures the stream again at every step, so its branch gets an input of the usual size whatever the weights have become.
# That matters when training changes the weights a lot. On text, at a very high rate, the numbers in a model with no norm grow without limit, even with small branches. With norms they stay under control.
# [Lesson 08](08_rmsnorm_and_beyond.ipynb) has that model.

# %% [markdown] tags=["fold"]
# How the scale and the rates were chosen
#
# When unrelated numbers are added, their variances add up. Multiplying a branch by $1/\sqrt{8}$ divides its variance by 8. So the 8 small branches together add about as much variance as one
# ordinary branch did. Zhang, Dauphin and Ma (2019) train far deeper networks with no norm, by a related idea.
#
# For each design we tried the four rates in `RATES`, on other seeds than those shown, and kept the one that learned in the fewest steps.

# %% [markdown] slide="How does depth change the picture?"
# ## Try other depths
#
# All our training so far had 4 blocks. In this explorer you choose the design, the number of blocks, the rate and the warm-up. The **Train** button then runs the
# functions `transformer` and `train` from above, with any changes that you have made to them.
#
# **Predict:** at a rate of 0.016, is the warm-up still enough for Post-LN with 12 blocks? Does Post-LN need one with 2 blocks? And can 6 blocks learn with no norm?

# %% tags=["nbval-ignore-output"] slide="Choose a design, and train it"
residual_block = lnlib.use("residual_block", my_residual_block)
warmup_rate = lnlib.use("warmup_rate", my_warmup_rate)

# Each lambda passes its arguments on to your function. It looks that function up at
# every press of the button, so the button always runs your latest version.
explore.trainer(
    lambda *args: transformer(*args), lambda *args: train(*args), STEPS, LEARNED
)

# %% [markdown] tags=["answer"]
# With 12 blocks, Post-LN fails even with the warm-up. With 2 blocks it needs none. That fits what we found inside: every residual layer takes away
# more of the variety. So the deeper a Post-LN model is, the gentler its start must be.
#
# With no norm, 6 blocks give up at each of these rates, while Pre-LN still learns. The stream is multiplied at each layer, so the deeper the model is, the more a norm is worth.
#
# Some settings lie on the edge between learning and failing. There a run can go either way, and the result can differ between computers.

# %% [markdown]
# The exact limits belong to our small model and its short training. Post-LN is not a mistake: the original Transformer used it and trained well, with
# a warm-up. Pre-LN is simply more forgiving.
#
# ## A side trip: the size of the gradients
#
# You can skip this section. It shows a second difference between the placements, which papers often give as the reason for the warm-up.
#
# The explorer builds much deeper models, and does not train them. Its left picture shows the stream's sd after each block, as our table did.
#
# The right picture shows how strongly the loss pulls on each block's weights. From each block we take one matrix as a stand-in for the rest: the second one of its feed-forward network. Each weight in that matrix has a gradient. To get one number, we square
# those gradients, add them up and take the root. The vertical axis is logarithmic. Look only at the right-hand end of each line, which is the block nearest to the loss.
#
# **Predict:** the models start with 48 blocks. With only 6, will the *last* block's gradient be larger, smaller or about the same? Answer for each placement, and remember Pre-LN's final norm.

# %% tags=["nbval-ignore-output"]
residual_block = lnlib.use("residual_block", my_residual_block)
explore.depth_slider(transformer)

# %% [markdown] tags=["answer"]
# With Post-LN it stays about the same, between 1 and 2. With Pre-LN it is roughly twice as large as it was with 48 blocks.
#
# The left picture says why. In Pre-LN, the gradient has to come back through the final norm first. The tables of slopes showed that the larger a norm's input is, the less gradient gets back. With 48 blocks, the final norm's input is large, so
# the last block gets only a small gradient. With 6 blocks that input is smaller, so more gets back. Post-LN's gradient passes through norms too, but their inputs never grow, so the number of blocks makes little difference.
#
# Xiong et al. (2020) prove this pattern for a simplified Transformer, as upper limits on the last block's gradient. They argue that Post-LN's large gradients near the loss make large first steps unsafe.

# %% [markdown]
# ## Open task: settle a claim
#
# A colleague says: "With Pre-LN you can always drop the warm-up." Design a measurement that could prove them wrong, and run it.
# Decide first which result would change your mind.

# %%
# Write your measurement here.

# %% [markdown] tags=["answer"]
# The claim says "always", so a single counter-example refutes it. We need one rate at which Pre-LN learns with a warm-up and fails without. Pre-LN learned at all four of our rates, so we must go higher.
#
# There is a trap. `train` stops as soon as a model has learned, which may be long before the warm-up reaches the full rate. So we run
# all 150 steps, and compare the losses at the end.
#
# ```python
# def final_loss(placement, rate, warmup, seed):
#     model = transformer(placement, seed)
#     optimizer = lnlib.nn.Adam(model)
#     losses = []
#     for step, (inputs, targets) in enumerate(batches(seed, STEPS)):
#         losses.append(lnlib.nn.backpropagate(model, inputs, targets))
#         optimizer.step(warmup_rate(step, rate, warmup))
#     return np.mean(losses[-20:])
#
#
# cold = [final_loss("pre", 0.064, 0, seed) for seed in range(3)]
# warm = [final_loss("pre", 0.064, 100, seed) for seed in range(3)]
# print(np.array([cold, warm]))
# ```
#
# At 0.064, most runs without a warm-up have not learned by the end, while most runs with one have. So the claim is wrong as it stands.
# Pre-LN has a limit too, only a much higher one. At 0.128, even the warm-up is not enough.

# %% [markdown]
# ## Check your understanding
#
# **Question 1.** How many LayerNorms does our Transformer have with 12 blocks, as Post-LN and as Pre-LN?

# %% [markdown] tags=["answer"]
# 24 and 25. Each block has two residual layers, and each of those has one norm, which makes 24. Pre-LN also has the final norm, because its stream
# has grown and was never normalized.

# %% [markdown]
# **Question 2.** After each block of an untrained model, the stream's sd is 1.3, 1.6, 1.9, 2.1, 2.3, 2.5. Is something
# broken?

# %% [markdown] tags=["answer"]
# No, this is how Pre-LN looks. Each branch adds to the stream, so the stream grows. That does the branches no harm, because each of them reads a normalized
# copy. An untrained Post-LN model would give 1.0 every time.

# %% [markdown]
# **Question 3.** You add blocks to a Post-LN model that used to train well. Now its loss stays at the level of guessing. What would you try?

# %% [markdown] tags=["answer"]
# First try a lower learning rate and a longer warm-up, since a deeper Post-LN model is more easily damaged by its first steps.
# If that is not enough, change to Pre-LN, and remember to add the final norm. To confirm the cause, measure the variety after the last block.

# %% [markdown] slide="Recap: the norm's place can decide whether a model learns"
# ## Recap
#
# - Post-LN, $\operatorname{LN}(x + F(x))$, normalizes the stream itself.
# - Pre-LN, $x + F(\operatorname{LN}(x))$, normalizes only what the branch reads, and adds a final norm.
# - In a deep Post-LN model, large first steps can make all tokens alike. A lower rate or a warm-up helps.
# - Pre-LN learns over a much wider range of rates.

# %% [markdown] slide="Why Transformers use LayerNorm, and CNNs BatchNorm"
# ## The course's answer
#
# You now have every piece. Why do Transformers use LayerNorm, while CNNs (convolutional networks, for images) use BatchNorm?
#
# **Both norms do the same job.** They keep the numbers in a deep network at a steady size, so that it can be trained ([lesson 01](01_why_normalize.ipynb)). They differ in where they get
# their mean and sd.
#
# | | BatchNorm | LayerNorm |
# |---|---|---|
# | Takes its mean and sd from | the whole batch | one token's own features |
# | Depends on the other examples | yes | no |
# | Padding or later tokens can reach it | yes | no |
# | In training and in use | differs | is the same |
# | Usual home | CNNs for images | Transformers |
#
# **BatchNorm depends on the other examples in the batch.** So its batches must be large, and they must resemble each other. They must also resemble the data that the model will meet later. It also computes one thing in training
# and another in use, when it switches to stored statistics. Images usually give it what it needs: they have one size, and come in large, shuffled batches. There it trains a little better. After training it can even be merged into the
# layer before it, so it costs nothing to run ([lesson 04](04_batch_size.ipynb)).
#
# **LayerNorm uses only one token's own numbers.** So the rest of the batch, the padding and the later tokens cannot reach it, and it computes the same thing in training and in use. That suits text,
# where sentences differ in length, and a model must not see the tokens that it has to predict ([lesson 05](05_variable_length.ipynb)).
#
# **BatchNorm can work in a Transformer, but it is not worth the risk.** In lesson 05 it did well on packed rows, where the text is cut into pieces of one length. But another way of forming the batches let it
# leak the answer, which LayerNorm cannot do. Where it did work, it was at most slightly ahead, and studies of large Transformers that lesson 05 cites found it worse. So there is no gain that would pay for the risk. In this lesson it did help Post-LN, but moving the LayerNorm helped more.
#
# So a Transformer takes the norm that has none of these hazards, and usually puts it before each branch, where training is most forgiving.
#
# This is the end of the ★ path. The [one-page summary](summary.pdf) has all of it on one sheet, and [lesson 10](10_choosing_a_norm.ipynb) lets you practise choosing a norm.

# %% [markdown]
# ## Sources
#
# - Vaswani et al., 2017, [*Attention Is All You Need*](https://arxiv.org/abs/1706.03762): Post-LN.
# - Radford et al., 2019, [*Language Models are Unsupervised Multitask Learners*](https://cdn.openai.com/better-language-models/language_models_are_unsupervised_multitask_learners.pdf):
#   Pre-LN in GPT-2.
# - Xiong et al., 2020, [*On Layer Normalization in the Transformer Architecture*](https://arxiv.org/abs/2002.04745):
#   the last block's gradient (Theorem 1) and the warm-up.
# - Zhang, Dauphin and Ma, 2019, [*Fixup Initialization: Residual Learning Without Normalization*](https://arxiv.org/abs/1901.09321).
#
# Next: [07 · The backward pass](07_backward_pass.ipynb)
