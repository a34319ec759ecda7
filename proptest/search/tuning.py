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

NEW_IF_RARE, NEW_IF_COMMON = 0.15, 0.5
"""New programs are the more varied. Between these bounds, they are drawn as often as they match."""
CHANGED_PARENT = 0.75
"""Otherwise a lead is followed, which may reach a branch of the pass that has not fired."""
DECLINED_PARENT, MOST_DECLINED = 0.2, 30
"""A guard is mostly right. What it stops shows the fault, if other sizes or dynamic ones slip past it."""
WEIGHT_BY_LONG_AXES = (1, 2, 6)
"""Most faults of shape need two axes longer than 1."""
ONE_CHANGE, NEW_SHAPES = 0.4, 0.4
"""Tried in turn on a parent. A small step keeps the match, and new shapes break a lucky fit."""
ASPECT, CHOICE_OF_ASPECT = 0.3, 0.7
"""Failing those, each aspect is redrawn this often, and then most of its choices: a fault may need several."""
PLAINNESS = (0, 0, 0.4, 0.7)
"""Many faults need one odd attribute among plain ones, so in some programs this share of them is plain."""

PIN_STAYS = 0.7
"""How often such a variation keeps a value that was put in by hand."""
STAYS_DYNAMIC, STAYS_DYNAMIC_IF_NEEDED = 0.3, 0.9
"""A dynamic program is run at several sizes, and costs as much as three others. Most passes take both kinds."""
MOVES = {
    "vary": 44,
    "stretch": 12,
    "solve": 6,
    "renumber": 10,
    "loosen": 7,
    "pair": 10,
    "raise": 4,
    "trim": 7,
}
"""How often each is done to a parent. One `solve` gives several programs."""
MOVES_OF_LEAD = {
    "vary": 76,
    "stretch": 3,
    "solve": 9,
    "renumber": 4,
    "loosen": 4,
    "pair": 2,
    "raise": 2,
    "trim": 5,
}
"""Until the pass has changed a program, what it lacks is mostly another op."""
MOVES_OF_DECLINED = {"vary": 40, "stretch": 3, "solve": 7, "renumber": 5, "loosen": 35, "pair": 10}
"""Two shapes that a guard tells apart may look alike when they are dynamic."""
TRIES_FOR_PAIR, TRIES_FOR_NUMBER = 12, 4
"""Then another move is made: most pairs have been tried, or the op has no place for such a number."""

# Learning which options lead to a test

GUIDED, GUIDED_LATER = 0.9, 0.5
"""The share of draws that use it. With time to spare, the options that seldom match get their turn too."""
MOST_LEARNED = 64
"""A choice with more options, such as a seed, would never get a record worth having."""
PRIOR, CHOOSINESS, MOST_SECOND_THOUGHTS = 0.6, 2, 12
"""Each option starts with so many tests. One with half of its due is taken 2 ** -2 times as often, yet none never."""
LENIENCY = {"attribute": 3, "optional": 3, "dynamic": 2}
"""An option of these is held back only if it falls this many times short: the odd ones that match are the prize."""
WORTH_WITH_SPARE_OP = 0.4
"""An op that a rule's pattern does not need costs as much time as one that it does, and seldom matters."""
WORTH_WITH_FURTHER_OP = 0.6
"""The same for a pass with no pattern to read, which may have other matches, of more ops."""
WORTH_WITHOUT_INPUTS = 0.5
"""Such a program is run only once. Yet its constants make it look new, so the search would come to prefer it."""
MEMORY = 0.98
"""The rate of tests rises as the search learns, so an option is held to that of the last 50 draws."""

# Following a lead

ANY_LEAD, LEAD_AS_PARENT = 0.4, 0.5
"""Once the pass fires, an old lead may be a rare branch that does too. So it is also varied as a parent is."""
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

# Turning a comparison

SOLUTIONS_PER_PROBE, TRIES_PER_PROBE = 4, 16
"""A probe costs a draw and a run of the pass, and many comparisons depend on no choice."""
PATIENCE_WITH_SITE = 30
"""After about so many tries, one that has come out both ways gets ever fewer."""
ONE_SIDED = 8
"""The extra weight of one that has always come out the same way."""
INDIRECT = 0.3
"""Small integers are often equal by chance, so even then it may be a sum or product that was compared."""
LONGEST_COMPARED = 16
"""Of the items of a list. Shapes and permutations have fewer."""

# Long axes

LONG_SIZES = (5, 7, 9, 17, 33, 70, 130, 200, 200, 300, 300, 300, 600, 600, 4000, 100_000)
"""Well past each width of index or mantissa, so that many positions lie beyond it. The largest are slow."""
LONGEST_SHORT = 100
"""A program with a longer axis is no parent, or the search would drift into slow ones."""
LONGEST_UNTRIED, TRIED_SIZES = 700, (64, 128)
"""A longer axis is first tried at these lengths, since the work may grow with its square."""
MOST_WORK, WORK_OF_OP, WORK_OF_STEP = 6e6, 5000, 400
"""In elements. That much takes about a tenth of a second."""
TERMS_PER_ROUNDING = 64
"""The judge's noise explains about 48 roundings. A longer sum gets that many for each so many terms."""

# Numbers from a pass's source

MENTIONED_NUMBER = 0.5
"""How often a move takes one of them."""
WEIGHT_OF_MENTIONED_DTYPE = 3
"""Among about 30. It may be one that the pass declines."""
WIDEST_FLOAT = 1e12
"""A larger or smaller number stands for infinity or nothing, and no model has it as an attribute."""
MULTIPLES, STEPS = (1, 1, 1, 1, 2, 3), (0, 0, 0, 1, 1, -1, 2, 3)
"""An integer is a bound or a block's size. A fault lies at it, just past it, or a few blocks on."""
EXACT_NUMBER = 0.35
"""How often a float is taken as it is."""
NEAR_MISSES = (4e-6, 1e-4, 9e-4, 4e-3, 3e-2)
"""Otherwise it moves by one of these. The first is within the default of `np.isclose`, and still another float32."""
SMALL_NUMBERS_AS_TOLERANCES = 2
"""Half of each of the smallest is added too, in case it is the pass's own tolerance."""
EXACT_PER_NEAR = 2
"""Most rules fire only on the exact number."""

# Speed

DRAWS_PER_COLLECTION = 8
"""IR is cyclic garbage. Between draws none of it is alive, and so soon it is still in the processor's cache."""

PATIENCE_WITH_JOB, SECONDS_FOR_JOB = 3, 10
"""A process gets so many times as long as the first search took, and these seconds. Then it is taken to hang."""

# Shrinking

MOST_SHRINKS, MOST_SHIFTS = 150, 12
"""Programs judged, and ways to carry inputs over to each. The reducer then takes on what is left."""
