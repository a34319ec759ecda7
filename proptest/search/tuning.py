"""The numbers that steer the search. `benchmarks/find_faults.py` shows what a change to one does."""

# When to stop

TESTS_FOR_RULES, TESTS_PER_PATTERN = 300, 15
"""Changed programs to compare by default. A set of many rules needs a few more for each."""
TESTS_WITHOUT_PATTERNS = 500
"""With nothing to aim at, more of the changed programs are dull."""
TESTS_OF_WHOLE_PROGRAMS = 150
"""A call graph is several programs in one."""
DRAWS_PER_TEST, LEAST_DRAWS = 16, 6000
"""A pass that changes few programs still ends in seconds, and a narrow one still gets its chance."""
COST_OF_WHOLE_PROGRAM = 12
"""One takes about as long as this many drawn programs."""
LEADS_THAT_PROMISE, PATIENCE_WITH_LEADS = 3, 4
"""A long plain pattern is reached step by step. After more steps than the first, it gets that many times the draws."""
MOST_BLIND = 60
"""A source, or the search, is given up after this many more programs that nothing could judge than others."""
MOST_REPEATS = 2
"""Of one and the same change. More would tell nothing new."""

# Where to draw next

DRAWS_LIKE_A_TEST = {"fruitful": 8, "aimed": 3, "blind": 1}
"""How many draws use up as much of a source's share as one test does, so that a barren one gets no endless tries."""
SHARE_BY_PATTERNS = -0.5
"""A rule with n patterns gets n to this power for each: more in all, but a table does not crowd out other rules."""
RULES_PER_HINT = 2
"""The ops that a user names get the share of one rule in so many: their pass may have plain patterns too."""
HYPOTHESIS_ROUND, SHORTEST_ROUND = 25, 5
"""Hypothesis starts each round with its simplest example, so a round needs a few."""

# New programs, or variations

RARE_MATCH = 8
"""A source whose new programs match less than once in so many mostly varies those that did."""
NEW_IF_RARE, NEW_IF_COMMON = 0.15, 0.7
"""Where new programs match often enough, they are the more varied."""
CHANGED_PARENT = 0.85
"""Otherwise a lead is followed, which may reach a branch of the pass that has not fired."""
WEIGHT_BY_LONG_AXES = (1, 2, 6)
"""Most faults of shape need two axes longer than 1."""
ONE_CHANGE, NEW_SHAPES = 0.4, 0.4
"""Tried in turn on a parent. A small step keeps the match, and new shapes break a lucky fit."""
ASPECT, CHOICE_OF_ASPECT = 0.3, 0.7
"""Failing those, each aspect is redrawn this often, and then most of its choices: a fault may need several."""
PLAINNESS = (0, 0, 0.4, 0.7)
"""Many faults need one odd attribute among plain ones, so in some programs this share of them is plain."""

# Following a lead

RECENT_LEAD, RECENT_OP = 1.5, 0.9
"""Rates of exponential draws from the newest back. A pattern usually stops at the last op that it took."""
NEAR_HELD_OP = 0.75
"""How often the change is made at such an op, and not anywhere."""
NEW_OPERAND, OPERAND_IS_OP = 0.6, 0.4
"""How often it redraws what makes an operand, and then forces an op: patterns mostly want one more."""
CHOICES_CHANGED = (1, 1, 2)
"""Otherwise. Some guards relate two choices."""
GROWTH_OF_LEAD, OPERANDS_PER_HELD_OP = 4, 2
"""A lead moves only to programs this little larger, or it would drift into large, slow ones."""

# Constants from a pass's source

NEAR_MISS = 4e-6
"""Added to each: within the default of `np.isclose`, and still another float32."""
SMALL_NUMBERS_AS_TOLERANCES = 2
"""Half of each of the smallest is added too, in case it is the pass's own tolerance."""
EXACT_PER_NEAR = 2
"""Most rules fire only on the exact number."""

# Shrinking

MOST_SHRINKS, MOST_SHIFTS = 150, 12
"""Programs judged, and ways to carry inputs over to each. The reducer then takes on what is left."""
