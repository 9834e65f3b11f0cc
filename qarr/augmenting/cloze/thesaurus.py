"""Model-written lists of synonyms and hypernyms, which questions use instead of the words of the context."""

from qarr.augmenting.lexicon import parse_word_set

_SYNSETS = {
    "V": "begin start commence, build construct erect, create produce make, establish found form, use employ utilize,"
    " show display demonstrate, buy purchase acquire, receive obtain get gain, give provide offer supply,"
    " need require, help aid assist, allow permit enable, keep retain maintain, choose select pick, say state declare,"
    " call name, end finish conclude, include contain feature, defeat beat, occur happen, try attempt seek,"
    " release publish issue, live reside, believe think consider, change alter modify, reduce lower decrease,"
    " increase raise boost, capture seize take, write author compose, lead head command, rule govern control,"
    " find discover, develop invent design, destroy ruin demolish, attack invade assault, kill murder, win earn,"
    " move relocate transfer, leave depart exit, support back favor, oppose resist, ban prohibit forbid outlaw,"
    " stop halt cease, remove eliminate, replace succeed, join enter, hold host, grow expand, describe characterize,"
    " argue claim assert, suggest propose recommend, announce reveal, approve pass adopt, appoint nominate,"
    " locate situate place, operate run manage, own possess, protect defend guard, study research examine,"
    " measure calculate determine, cause trigger prompt, affect influence impact, connect link, divide split separate,"
    " combine merge unite, send dispatch, sell market, fund finance sponsor, teach instruct, want desire wish,"
    " reject refuse deny, ask request, improve enhance, see view regard, remain stay, carry transport,"
    " introduce launch unveil, complete accomplish, reach attain achieve, represent symbolize, prevent block,"
    " visit tour, fight battle, criticize condemn, close shut, appear emerge, rise climb, fall drop decline",
    "N": "country nation, city town, area region zone, company firm business, film movie, song track, book work,"
    " war conflict, battle fight, army military, soldier troop, leader head chief, ruler monarch, law act statute,"
    " treaty agreement pact, government administration, university college, student pupil, resident inhabitant citizen,"
    " worker employee, scientist researcher, author writer, group organization, method technique process,"
    " type kind form, part portion section, goal aim purpose, problem issue, result outcome effect, cause reason,"
    " idea concept theory, study research, building structure, road highway street, ship vessel boat, car vehicle,"
    " aircraft plane, device machine, disease illness, drug medication, money funding, cost price, income revenue,"
    " job occupation position, period era, beginning start, growth increase, decline decrease, change shift,"
    " attack assault, victory win, defeat loss, award prize, show program, game match, team club, home house,"
    " site location place, border boundary, religion faith, belief view, feature characteristic, role function,"
    " rule regulation, plan proposal, meeting conference, child kid, amount quantity, material substance, term word",
    "J": "large big huge, largest biggest, small little, main primary principal chief, major important significant,"
    " first earliest initial, last final, old ancient, new modern, common typical usual, famous notable prominent,"
    " different distinct, various multiple, high great, highest greatest top, entire whole, fast quick rapid,"
    " strong powerful, rich wealthy, difficult hard, current present, former previous, similar comparable,"
    " yearly annual, global worldwide international, necessary essential, popular favored, specific particular",
}
# These words have too many senses to be replaced, but they can replace other words.
_POLYSEMOUS_WORDS = parse_word_set(
    "take make get hold rule move keep run see form place issue lead head back call pass fall rise drop close end"
    " high great work show order position state present"
)
# Maps a tag, then a lemma, to its synonyms.
SYNONYMS = {
    tag: {
        lemma: [synonym for synonym in synset.split() if synonym != lemma]
        for synset in synsets.split(",")
        for lemma in synset.split()
        if lemma not in _POLYSEMOUS_WORDS
    }
    for tag, synsets in _SYNSETS.items()
}

_HYPONYMS = {
    "color": "red blue green yellow white black purple brown grey gray pink crimson scarlet",
    "nationality": "american british french german italian spanish russian chinese japanese dutch portuguese swiss"
    " polish irish scottish swedish austrian canadian australian egyptian indian mexican turkish korean danish",
    "religion": "christianity islam buddhism hinduism judaism catholicism protestantism christian muslim buddhist"
    " hindu jewish catholic protestant",
    "animal": "dog cat horse cattle sheep goat pig wolf bear lion tiger elephant deer whale bird fish insect snake"
    " camel rabbit mouse rat chicken bee shark eagle monkey",
    "material": "wood stone glass steel concrete brick marble plastic rubber cotton wool silk leather paper clay timber"
    " granite limestone bronze asphalt",
    "metal": "iron copper gold silver zinc tin aluminium aluminum nickel uranium",
    "element": "oxygen hydrogen carbon nitrogen helium sulfur calcium sodium silicon",
    "fuel": "coal oil petroleum gasoline diesel",
    "crop": "wheat rice maize corn barley tobacco coffee sugarcane potato",
    "food": "bread meat cheese fruit sugar butter egg soup beef pork vegetable",
    "drink": "beer wine tea milk",
    "disease": "cancer malaria smallpox tuberculosis plague cholera influenza pneumonia diabetes",
    "body part": "heart brain liver lung skin eye kidney stomach leg bone muscle",
    "instrument": "piano guitar violin drum flute mandolin trumpet",
    "genre": "jazz blues pop rap opera comedy drama punk",
    "sport": "football soccer basketball baseball cricket rugby tennis hockey golf wrestling boxing",
    "subject": "mathematics physics chemistry biology philosophy economics astronomy theology medicine psychology",
    "industry": "agriculture tourism mining manufacturing banking fishing farming shipping",
    "ideology": "communism socialism capitalism nationalism fascism liberalism",
    "vehicle": "car truck bus train ship boat aircraft helicopter bicycle tank submarine",
    "weapon": "sword gun rifle cannon missile bomb spear",
    "building": "church temple palace castle cathedral mosque tower hospital library museum monastery fortress",
    "disaster": "earthquake flood famine drought hurricane tsunami",
    "season": "summer winter spring autumn",
    "direction": "north south east west northeast northwest southeast southwest",
    "day": "monday tuesday wednesday thursday friday saturday sunday",
    "relative": "father mother brother sister uncle aunt cousin nephew niece grandfather",
    "profession": "lawyer doctor teacher engineer architect physician merchant farmer journalist nurse",
    "planet": "mars jupiter venus saturn neptune uranus",
}
HYPERNYMS = {hyponym: hypernym for hypernym, hyponyms in _HYPONYMS.items() for hyponym in hyponyms.split()}
