"""Row labels of second rounds on paraphrases."""

import qarr


def test_labels_name_only_the_paraphrase_settings_that_differ(write_grid, write_second_round):
    settings = {"paraphrase": 2, "paraphrase_encoder": "acme/encoder", "paraphrase_prompt": "Rewrite: {question}"}
    write_grid("runs/plain", **write_second_round("one"))
    for name in ("a", "b"):
        augment_settings = settings | {"paraphrase_generator": f"acme/{name}"}
        write_grid(f"runs/grid-{name}", **write_second_round(name, augment_settings=augment_settings))
    assert sorted(row["name"] for row in qarr.report()["tests"][0]["rows"]) == [
        "base + second round",
        "base + second round (paraphrase 2, paraphrase generator acme/a)",
        "base + second round (paraphrase 2, paraphrase generator acme/b)",
    ]
