import pytest

from qarr.augmenting.rewriting import rewrite, skip_reasons


def parametrize_table(text):
    """Parametrize a test with the lines of `text`: question | answer spans, separated by "; " | statement."""
    rows = [[cell.strip() for cell in line.split("|")] for line in text.strip().splitlines()]
    cases = [pytest.param(question, answer.split("; "), expected, id=question) for question, answer, expected in rows]
    return pytest.mark.parametrize(("question", "answer", "expected"), cases)


@parametrize_table("""
Who rang the bell? | Ana | Ana rang the bell
What caused the flood? | heavy rain | Heavy rain caused the flood
What causes were named? | drought; debt | Drought and debt were named
Which ship also carried salt? | the Marlin | The Marlin also carried salt
Which team was leading at halftime? | Otters | The Otters were leading at halftime
Who is playing tonight? | Ana; Bo; Cy | Ana, Bo and Cy are playing tonight
Whose goal won the match? | Ruiz | Ruiz's goal won the match
Who won the game? | Otters | The Otters won the game
Who scored for the Otters? | Rivers | Rivers scored for the Otters
Which war came first? | World War I | World War I came first
Which team lost? | 49ers | The 49ers lost
Which team lost? | Dallas | Dallas lost
Which player only had one goal? | Ana | Ana only had one goal
Who's the captain? | Ana | Ana is the captain
Which age group had the most voters? | 30 to 39 | The age group 30 to 39 had the most voters
Which captain of the home side scored? | Ana | Ana was the captain of the home side that scored
What happened after the dam broke? | The town was flooded. | After the dam broke, the town was flooded
""")
def test_answer_replaces_subject(question, answer, expected):
    assert rewrite(question, answer).statement == expected


@parametrize_table("""
What did the miller buy? | a horse | The miller bought a horse
What does the mill grind in winter? | rye | The mill grinds rye in winter
What do the mills grind? | rye | The mills grind rye
Who did the team face in May? | the Otters | The team faced the Otters in May
What didn't the king sign? | the truce | The king didn't sign the truce
What did the king not sign? | the truce | The king did not sign the truce
What can people see from the tower? | the sea | People can see the sea from the tower
What can harm the fish? | lead | Lead can harm the fish
What has the council banned? | fires | The council has banned fires
Which town did the duke try to take in 1410? | Riga | The duke tried to take Riga in 1410
What did Ana give him? | a map | Ana gave him a map
Which game did the Otters lose? | second | The Otters lost the second game
Whose horse did Ana ride? | Bo | Ana rode Bo's horse
What did the crew do at dawn? | They sailed west | The crew sailed west at dawn
What did the crew plan to do? | sail west | The crew planned to sail west
When did Ana last sing? | 1990 | Ana last sang in 1990
""")
def test_object_follows_reinflected_verb(question, answer, expected):
    assert rewrite(question, answer).statement == expected


@parametrize_table("""
What is the capital of Peru? | Lima | The capital of Peru is Lima
Who was the first keeper? | Ana | Ana was the first keeper
Who was Ana Ruiz? | a pilot | Ana Ruiz was a pilot
What is the old bridge called? | the Bow | The old bridge is called the Bow
What was the aim of the raid? | seize the port | The aim of the raid was to seize the port
What kind of boat is the Marlin? | a ketch | The Marlin is a ketch
When was the mill built? | 4 May 1850 | The mill was built on 4 May 1850
Where was the treaty signed? | Ghent | The treaty was signed in Ghent
Why was the road closed? | the bridge was unsafe | The road was closed because the bridge was unsafe
Why did the crew leave? | the storm | The crew left because of the storm
How did Ana escape? | she swam the river | Ana escaped by swimming the river
""")
def test_copulas_passives_and_adverbials(question, answer, expected):
    assert rewrite(question, answer).statement == expected


@parametrize_table("""
Who did Ana sail with? | Bo | Ana sailed with Bo
Who did Ana team up with against Cy? | Bo | Ana teamed up with Bo against Cy
What is the roof made of? | slate | The roof is made of slate
Who did Ana write to in 1910? | Bo | Ana wrote to Bo in 1910
To whom did the farm belong? | Bo | The farm belonged to Bo
To whom did the farm belong to? | Bo | The farm belonged to Bo
Since when has the inn been shut? | 1990 | The inn has been shut since 1990
In 1850, who owned the mill? | Bo | In 1850, Bo owned the mill
When the king died, who took the throne? | Eric | When the king died, Eric took the throne
The man who built the mill sold it to whom? | Bo | The man who built the mill sold it to Bo
The ship, which sank, was carrying what? | salt | The ship, which sank, was carrying salt
Who met the man who built the mill? | Bo | Bo met the man who built the mill
who rang the bell | ana | Ana rang the bell
""")
def test_prepositions_and_wh_word_positions(question, answer, expected):
    assert rewrite(question, answer).statement == expected


@parametrize_table("""
How many goals were scored? | 1 | 1 goal was scored
How many passes did Ruiz catch? | 1 | Ruiz caught 1 pass
How many people came? | about 900 people | About 900 people came
How many more goals did Ruiz score than Lee? | 2 | Ruiz scored 2 more goals than Lee
How many more Danes than Swedes were there? | 40 | There were 40 more Danes than Swedes
How many yards was the longest kick? | 52 | The longest kick was 52 yards
How many yards longer was Lee's kick than Ana's? | 4 | Lee's kick was 4 yards longer than Ana's
How many years did the siege last? | 3 | The siege lasted 3 years
How many years did Eric rule Norway? | 9 | Eric ruled Norway for 9 years
How many years was Eric king of Norway? | 9 | Eric was king of Norway for 9 years
How many days did it take to cross? | 6 | It took 6 days to cross
How many days after the mill was built was it sold? | 6 | It was sold 6 days after the mill was built
How many days after Eric died did Bo flee? | 6 | Bo fled 6 days after Eric died
How many points did the Otters win by? | 7 | The Otters won by 7 points
How many in percent weren't Danish? | 94.6 | 94.6 percent weren't Danish
How many voters, in terms of percentage, stayed home? | 35 | 35 percent of voters stayed home
How many days were the troops away from home? | 31 | The troops were away from home for 31 days
How many times was the record broken? | 5 | The record was broken 5 times
How many cases is the town predicted to see in 2030? | 9 | The town is predicted to see 9 cases in 2030
How many more millions of tons were shipped? | 7 | 7 million more tons were shipped
How many years were there border raids? | 2 | There were border raids for 2 years
How many more Danes voted, in percent, than Swedes? | 3 | 3 percent more Danes voted than Swedes
How many kicks were 40 yards or over? | 2 | 2 kicks were 40 yards or over
How many towns was Eric governor of? | 5 | Eric was governor of 5 towns
How many francs is the full pension? | 90 | The full pension is 90 francs
How many days after the thaw did it take Bo to cross? | 6 | It took Bo 6 days after the thaw to cross
How many more goals did Ruiz get compared to Lee? | 2 | Ruiz got 2 more goals compared to Lee
How many millions of tons were shipped? | 2 | 2 million tons were shipped
""")
def test_counts_and_measures(question, answer, expected):
    assert rewrite(question, answer).statement == expected


@parametrize_table("""
Who scored more, Ana or Bo? | Bo | Bo scored more
Who, Ana or Bo, scored more? | Bo | Bo scored more
Which is older: the inn, the mill, or the church? | mill | The mill is older
Which group is larger: farmers or miners? | miners | The group of miners is larger
What happened first, the siege or the truce? | signed a truce; in May | The truce happened first
What happened first: the king fled or the city fell? | the king fled | The king fled first
In which year did prices rise more, 1910 or 1911? | 1911 | Prices rose more in 1911
Who kicked 40 or more yards? | Ana | Ana kicked 40 or more yards
Were there more Danes or Swedes in the town? | Swedes | There were more Swedes in the town
Did the army have more field guns or Heavy Tanks? | Heavy Tanks | The army had more Heavy Tanks
Did the price rise or fall in 1910? | fall | The price fell in 1910
""")
def test_option_list_is_removed(question, answer, expected):
    assert rewrite(question, answer).statement == expected


@pytest.mark.parametrize(
    ("question", "answer", "reason"),
    [
        ("Who won?", " ", skip_reasons.NO_ANSWER),
        ("Who won?", [], skip_reasons.NO_ANSWER),
        ("", "Ana", skip_reasons.NO_QUESTION_WORD),
        ("Did the men who sailed return?", "yes", skip_reasons.NO_QUESTION_WORD),
        ("When and where was Ana born?", "1910 in Lima", skip_reasons.SEVERAL_QUESTIONS),
        ("How many more Danes than Swedes?", "4", skip_reasons.NO_VERB),
        ("How many yards Ruiz throw?", "9", skip_reasons.NO_VERB),
        ("How many days the siege last?", "4", skip_reasons.UNCLEAR_STRUCTURE),
        ("How many years passed?", "a mining contract", skip_reasons.ANSWER_MISMATCH),
        ("Which ages were counted?", ["between 20", "24 years"], skip_reasons.ANSWER_MISMATCH),
        ("Who won " + "and won " * 100_000, "Ana", skip_reasons.TOO_LONG),
        ("Who won?", [""] * 100_000, skip_reasons.TOO_LONG),
    ],
    ids=lambda value: str(value)[:30],
)
def test_unsupported_pair_has_skip_reason(question, answer, reason):
    result = rewrite(question, answer)
    assert (result.statement, result.question, result.tail, result.skipped) == (None, None, None, reason)
