"""Readers of users' files, which the rest of Evenhand calls through `data.sources`.

Take folders, archives, label tables and arrays. Give a `Listing` with a row for each image, which
`assembly` turns into a `Dataset`. Each part imports only those before it in this order: `listing`,
`files`, `pixels`, `folders`, `tables`, `named`, `assembly`.
"""
