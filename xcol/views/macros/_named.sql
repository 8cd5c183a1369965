-- The first of some values that has this name. A map would be several times as slow.
(items, names, wanted) AS items[list_position(names, wanted)]
