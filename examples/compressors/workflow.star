sample = command(
    name = "sample",
    run = "python3 steps.py sample",
    emits = ["bytes"],
    emits_files = ["sample.txt"],
)

trials = [
    evaluate(
        name = codec,
        run = "python3 steps.py compress " + codec,
        depends_on = [sample],
        inputs = {"original": "sample.bytes"},
        threshold = 0.5,
        direction = "lower",
        isolated = True,
        required = False,
    )
    for codec in ["zlib", "bz2", "lzma"]
]

best = top_k(name = "best", k = 1, direction = "lower", depends_on = deps(trials), join = "passed")

workflow(type = "playbook", tasks = [sample] + trials + [best], result = best)
