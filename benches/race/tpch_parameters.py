"""The values that fill TPC-H's 22 query templates, in the order of the queries."""

from random import Random

Parameters = list[list[object]]

NATIONS_BY_REGION = {
    "AFRICA": ["ALGERIA", "ETHIOPIA", "KENYA", "MOROCCO", "MOZAMBIQUE"],
    "AMERICA": ["ARGENTINA", "BRAZIL", "CANADA", "PERU", "UNITED STATES"],
    "ASIA": ["CHINA", "INDIA", "INDONESIA", "JAPAN", "VIETNAM"],
    "EUROPE": ["FRANCE", "GERMANY", "ROMANIA", "RUSSIA", "UNITED KINGDOM"],
    "MIDDLE EAST": ["EGYPT", "IRAN", "IRAQ", "JORDAN", "SAUDI ARABIA"],
}
GRADES = "STANDARD SMALL MEDIUM LARGE ECONOMY PROMO"
FINISHES = "ANODIZED BURNISHED PLATED POLISHED BRUSHED"
METALS = "TIN NICKEL BRASS STEEL COPPER"
COLORS = "almond azure blue coral forest green ivory lemon navy olive red snow"


def validation(scale: float) -> Parameters:
    """The values that the published answers are for."""
    return [
        [90],
        [15, "BRASS", "EUROPE"],
        ["BUILDING", "1995-03-15"],
        ["1993-07-01"],
        ["ASIA", "1994-01-01"],
        ["1994-01-01", "0.06", 24],
        ["FRANCE", "GERMANY"],
        ["BRAZIL", "AMERICA", "ECONOMY ANODIZED STEEL"],
        ["green"],
        ["1993-10-01"],
        ["GERMANY", _fraction(scale)],
        ["MAIL", "SHIP", "1994-01-01"],
        ["special", "requests"],
        ["1995-09-01"],
        ["1996-01-01"],
        ["Brand#45", "MEDIUM POLISHED", 49, 14, 23, 45, 19, 3, 36, 9],
        ["Brand#23", "MED BOX"],
        [300],
        ["Brand#12", "Brand#23", "Brand#34", 1, 10, 20],
        ["forest", "1994-01-01", "CANADA"],
        ["SAUDI ARABIA"],
        [13, 31, 23, 29, 30, 18, 17],
    ]


def drawn(scale: float, random: Random) -> Parameters:
    """Other values from the same domains."""
    number = random.randint
    regions = list(NATIONS_BY_REGION)
    nations = [nation for each in NATIONS_BY_REGION.values() for nation in each]
    market = random.choice(regions)

    def words(*choices: str) -> str:
        return " ".join(random.choice(each.split()) for each in choices)

    def year() -> str:
        return f"{number(1993, 1997)}-01-01"

    def month() -> str:
        return f"{number(1993, 1997)}-{number(1, 10):02}-01"

    def brand() -> str:
        return f"Brand#{number(1, 5)}{number(1, 5)}"

    return [
        [number(60, 120)],
        [number(1, 50), words(METALS), random.choice(regions)],
        [words("AUTOMOBILE BUILDING FURNITURE MACHINERY"), f"1995-03-{number(1, 31):02}"],
        [month()],
        [random.choice(regions), year()],
        [year(), f"0.0{number(2, 9)}", number(24, 25)],
        [*random.sample(nations, 2)],
        [random.choice(NATIONS_BY_REGION[market]), market, words(GRADES, FINISHES, METALS)],
        [words(COLORS)],
        [month()],
        [random.choice(nations), _fraction(scale)],
        [*random.sample(["REG AIR", "AIR", "RAIL", "SHIP", "TRUCK", "MAIL", "FOB"], 2), year()],
        [words("special pending unusual express"), words("packages requests accounts deposits")],
        [month()],
        [month()],
        [brand(), words(GRADES, FINISHES), *random.sample(range(1, 51), 8)],
        [brand(), words("SM LG MED JUMBO WRAP", "CASE BOX BAG JAR PKG PACK CAN DRUM")],
        [number(290, 315)],
        [brand(), brand(), brand(), number(1, 10), number(10, 20), number(20, 30)],
        [words(COLORS), year(), random.choice(nations)],
        [random.choice(nations)],
        [*random.sample(range(10, 35), 7)],
    ]


def _fraction(scale: float) -> str:
    return f"{0.0001 / scale:.12f}".rstrip("0")
