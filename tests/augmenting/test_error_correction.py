"""Error correction, insertion of omitted words, word order, and validation of malformed pairs."""

import pytest

from qarr.augmenting.rewriting import rewrite, skip_reasons


def parse_cases(text):
    """Return a test case for each line of `text`: question | answer spans, separated by "; " [| statement]."""
    rows = [[cell.strip() for cell in line.split("|")] for line in text.strip().splitlines()]
    return [pytest.param(question, answer.split("; "), *expected, id=question) for question, answer, *expected in rows]


CORRECTION_CASES = """
Who caught a 8-yard pass? | Ruiz | Ruiz caught an 8-yard pass
Who caught an 110-yard pass? | Ruiz | Ruiz caught a 110-yard pass
Who married a Irish poet? | Ana | Ana married an Irish poet
Who married a European poet? | Ana | Ana married a European poet
Who sold the most number of boats? | Ana | Ana sold the largest number of boats
Which town had less mills? | Lima | Lima had fewer mills
Which town had less that 20 mills? | Lima | Lima had less than 20 mills
Who lead the fleet? | Ana | Ana led the fleet
Who closed the roads that lead to Lima? | Ana | Ana closed the roads that lead to Lima
Who won after the Otters lost there first match? | Ana | Ana won after the Otters lost their first match
How many guests did not reported a theft? | 4 | 4 guests did not report a theft
How many more goals did Ruiz score over Lee? | 2 | Ruiz scored 2 more goals than Lee
How many many people left? | 9 | 9 people left
How many years past between the floods? | 9 | 9 years passed between the floods
Who was the seasons leading scorer? | Ruiz | Ruiz was the season's leading scorer
How many yards was Dana Lee second run? | 9 | Dana Lee's second run was 9 yards
Who threw longest pass? | Ruiz | Ruiz threw the longest pass
Who kicked 40-yard field goal? | Ruiz | Ruiz kicked a 40-yard field goal
Who scored in third quarter? | Ruiz | Ruiz scored in the third quarter
How many years after old Lima become a city did Ana go? | 3 | Ana went 3 years after old Lima became a city
Who scored the least points? | Ana | Ana scored the fewest points
Who scored at least three goals? | Ana | Ana scored at least three goals
How many less Danish voters were there than Swedish voters? | 4 | There were 4 fewer Danish voters than Swedish voters
How many more people drove compared to walked? | 9 | 9 more people drove than walked
Who said that it's late? | Ana | Ana said that it's late
Which town fell from it's rank? | Lima | Lima fell from its rank
Which towns grew between 5 to 9%? | Lima | Lima grew between 5 and 9%
How many people were neither Danes or Swedes? | 9 | 9 people were neither Danes nor Swedes
How many runs shorter that 9 yards were made? | 2 | 2 runs shorter than 9 yards were made
Who caught the Bears second pass? | Ruiz | Ruiz caught the Bears' second pass
How many yards was Rivers touchdown pass? | 9 | Rivers' touchdown pass was 9 yards
How many of the citys mills closed? | 9 | 9 of the city's mills closed
How many points was the Bears ahead? | 7 | The Bears were 7 points ahead
How many people of Lima was Danish? | 90 | 90 people of Lima were Danish
How many goals did Ruiz make that were late? | 1 | Ruiz made 1 goal that was late
Did more people claim a German or Irish ancestry? | Irish | More people claimed an Irish ancestry
Q: Who rang the bell? | Ana | Ana rang the bell
"""
INSERTION_CASES = """
How many ships were sold to Soviet Union? | 9 | 9 ships were sold to the Soviet Union
What happened first: fleet fired on Lima or Ana fled? | fleet fired on Lima | The fleet fired on Lima first
What position did Ana have in the firm? | treasurer | Ana had the position of treasurer in the firm
How many years did Second Punic War last? | 17 | The Second Punic War lasted 17 years
How many years did World War I last? | 4 | World War I lasted 4 years
How many jobs were in steel industry? | 90 | 90 jobs were in the steel industry
How many years after founding of Lima did Ana die? | 9 | Ana died 9 years after the founding of Lima
Who scored most goals? | Ana | Ana scored the most goals
Which is larger: average rent or average wage? | average wage | The average wage is larger
What happened first: king's sons rebelled or Ana fled? | king's sons rebelled | The king's sons rebelled first
Which had fewer ships, Danes or British? | British | The British had fewer ships
Which countries signed it? | Italy; Netherlands | Italy and the Netherlands signed it
Which army had fewer troops? | Roman | The Roman army had fewer troops
Which two rights were restored? | economic; religious | Economic and religious rights were restored
Which group is larger: Asian or two or more races? | two or more races | The group of two or more races is larger
Which came first, the attack on Lima or the truce? | attack Lima | The attack on Lima came first
How long was the longest kick? | 51-yard field goal | The longest kick was a 51-yard field goal
From what yard line did Ruiz score? | 41 | Ruiz scored from the 41-yard line
In percent, how many farms had no well? | 64 | 64 percent of farms had no well
How many more people, percentage wise, were Danes than Swedes? | 8.3 | 8.3 percent more people were Danes than Swedes
How many yards difference is there between the kicks? | 26 | There is a difference of 26 yards between the kicks
Who was leading at halftime? | Chicago Bears | The Chicago Bears were leading at halftime
How many points did Ravens score? | 9 | The Ravens scored 9 points
Who burned the port? | British | The British burned the port
Who was freed in May? | farm manager | The farm manager was freed in May
Ana was the town's what? | harbour manager | Ana was the town's harbour manager
Which player scored first? | Dana Battle | Dana Battle scored first
What was Lee's longest kick? | 43-yarder | Lee's longest kick was a 43-yarder
How many yards was the longest run? | 43-yard TD run | The longest run was 43 yards
Which yard line did Ruiz score from twice? | 3-yard | Ruiz scored from the 3-yard line twice
Which age group is larger? | 18 and 24 | The age group 18 to 24 is larger
Which age range has the most people? | age 65 and over | The age range 65 and over has the most people
Which group is larger: Danes or Swedes? | Danes | The group of Danes is larger
Which group is bigger that lived here: farmers or millers? | farmers | The group of farmers that lived here is bigger
What title did Ana hold? | Countess of Mar | Ana held the title Countess of Mar
What happened second? | imprison the king | Imprisoning the king happened second
"""
WORD_ORDER_CASES = """
What country did Ivan rule over in 1655? | Sweden | Ivan ruled over Sweden in 1655
How many games have the Otters lost this season? | 6 | The Otters have lost 6 games this season
How many years after the siege was the war in Peru? | 2 | The war in Peru was 2 years after the siege
Which was there more of, classes or pupils? | pupils | There were more pupils
Who besides Lee kicked a goal? | Ruiz | Besides Lee, Ruiz kicked a goal
How many days was the siege of Lima? | 8 | The siege of Lima lasted 8 days
How many years were between the floods? | 6 | There were 6 years between the floods
How many years was Ana da Silva the mayor? | 7 | Ana da Silva was the mayor for 7 years
What year was the rent the highest? | 1911 | The rent was the highest in 1911
Which town was the rent higher? | Lima | The rent was higher in Lima
When did the army land and take the fort? | 1911 | The army landed and took the fort in 1911
How many years after the war did he live before he died? | 9 | He lived 9 years after the war before he died
How many crops did the monks start to grow? | 3 | The monks started to grow 3 crops
How many yards did Lee pass to copper? | 3 | Lee passed 3 yards to copper
How many points were the Otters ahead at halftime? | 7 | The Otters were 7 points ahead at halftime
How many yards longer was the run relative to the kick? | 4 | The run was 4 yards longer relative to the kick
How many points higher was it in May compared to in June? | 4 | It was 4 points higher in May compared to in June
At least how many ships did Ana sail with? | 24 | Ana sailed with at least 24 ships
How many more million discs did Ana sell than Bo? | 9 | Ana sold 9 million more discs than Bo
How many days did the second raid occur after the first? | 7 | The second raid occurred 7 days after the first
How many games had the Otters lost before this game? | 5 | The Otters had lost 5 games before this game
How many years was it from when Ana left to when she died? | 9 | It was 9 years from when Ana left to when she died
How many times was he elected? | 3 | He was elected 3 times
What was the economy dependent on? | tin | The economy was dependent on tin
Which team did Lima lose to the previous week? | Dallas | Lima lost to Dallas the previous week
Which player mentioned caught the most passes? | Ruiz | Ruiz caught the most passes
Which attack saw more losses, the first or the second? | the second | The second saw more losses
Which year were the most ships built? | 1911 | The most ships were built in 1911
What must phones be put into? | flight mode | Phones must be put into flight mode
Which came first, the king being crowned or the flood? | the king being crowned | The king being crowned came first
"""
MALFORMED_QUESTIONS = """
How many towns was he a governor? | 5
How many more floors tall is Lee Tower than the mill? | 4
How many yards did the longest touchdown run go for? | 15
How many goals were score in the game? | 4
How many people spoke either Urdu and Tamil? | 90
How many thefts decreased from 1981 to 1990? | 90
In a span of how many years were the Danes at war? | 2
Are there more Mormons or Jewish adherents? | Mormons
How many points did the Denver score? | 7
How many yards longer was Lee's run than Ruiz? | 4
How many more games did the Otters win than lose? | 4
How many degrees is Lima's mean temperature compared to Oslo's? | 4
How many years passed since Ana left to when she died? | 9
How many years passed between the siege and Ana fled? | 9
How many years did Ana install the statue? | 9
How many years after the war did Ivan imposed a trade blockade? | 9
How many years apart were king Ivan's decrees? | 9
How many points ahead were the Otters after Ruiz hit a goal? | 4
How many ships sank according to Ivans final report? | 9
How many percent are not someone living alone? | 90
How many prisoners were not freed or were sold? | 9
Did more people claim English ancestry or German ancestry? | German ancestry
How many are more mills are there than inns? | 3
How many more women men were there? | 30
How many more, by one report, Danes were there than Swedes? | 30
How many 6,000 miles of road were built? | 7000
How many births were the three largest towns? | 900
How many places were fairs held in 1911? | 5
How many more runs had Ruiz hit than Lee? | 2
How many years did the town grow between? | 8
How many years since 1911 did thefts drop? | 8
How many years was the growth an average of 5%? | 4
How many more men was the second battle than the third? | 600
How many goals did Lee attempt but not make? | 2
How many percent are not female householder? | 90
Which race was the average age higher? | Danish
Which came first, the flood of the fire? | the flood
"""
MISMATCHED_ANSWERS = """
Which country is smaller, 52.2 Peru or 37.9 Chile? | 37.9 Chile
How many more speak Urdu than Tamil? | 2.46
What caused the fall of Lima? | Ivan surrendered the fort
What happened first: twice burned the mill or Ana fled? | twice burned the mill
Which occurred first: the siege or the truce? | 1542
Which household was most common? | under the age of 18
Which age group is smallest? | 65 years of age
Which country had the lowest yield? | Italian
Which country won? | Kenya; Kenyan
Who won the game? | New Orleans; Saints
Which were there more of, trade or industry? | industry
How many more thousands will jobs grow than wages? | 60000
How many more people were Danish than Swedish? | 1.5
Who scored the first goal? | Ana Ruiz; fourth
Which players scored? | Ana Ruiz; on a 4-yard run
Which age groups are largest? | 20; 24 years
What were the ways to travel? | carpooling; walked
Which event caused the riot? | the king raised the tax
Which year did the fleet sail? | Lisbon.In 1693
Which lasted longer, when it rained or when it snowed? | when it rained
"""


@pytest.mark.parametrize(
    ("question", "answer", "statement"),
    parse_cases(CORRECTION_CASES) + parse_cases(INSERTION_CASES) + parse_cases(WORD_ORDER_CASES),
)
def test_statement_is_grammatical(question, answer, statement):
    assert rewrite(question, answer).statement == statement


@pytest.mark.parametrize(("question", "answer"), parse_cases(MALFORMED_QUESTIONS))
def test_malformed_question_is_skipped(question, answer):
    assert rewrite(question, answer).skipped == skip_reasons.UNCLEAR_STRUCTURE


@pytest.mark.parametrize(("question", "answer"), parse_cases(MISMATCHED_ANSWERS))
def test_mismatched_answer_is_skipped(question, answer):
    assert rewrite(question, answer).skipped == skip_reasons.ANSWER_MISMATCH
