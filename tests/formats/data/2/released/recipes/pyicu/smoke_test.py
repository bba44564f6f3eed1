import icu

swedish = icu.Collator.createInstance(icu.Locale("sv"))
assert sorted("öaz", key=swedish.getSortKey) == ["a", "z", "ö"]
assert icu.Transliterator.createInstance("Cyrillic-Latin").transliterate("Москва") == "Moskva"
assert icu.NumberFormat.createInstance(icu.Locale("de")).format(1234.5) == "1.234,5"
