"""Spellings of towns. Those in one list are one town, and no two lists are."""

TOWNS = [
    ["St. Louis", "St Louis", "Saint Louis", "ST.LOUIS"],
    ["O'Fallon", "O\u2019Fallon", "OFallon", "O Fallon"],
    ["Cañon City", "Canon City", "CAN\u0303ON  CITY"],
    ["Manchester-by-the-Sea", "manchester by the sea", "Manchester\u2013by\u2013the\u2013Sea"],
    ["Ste. Genevieve", "Sainte Geneviève"],
    ["Ft. Mt. Example", "Fort Mount Example"],
    ["Coeur d'Alene", "Coeur D Alene"],
    ["St. Louis Park"],
    ["Ward 1-1", "Ward 1.1"],
    ["Ward 11"],
    ["Glen Dale"],
    ["Glendale"],
    ["かき"],
    ["かぎ"],
    ["..."],
    ["-"],
]
