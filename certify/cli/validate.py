"""`certify validate`."""

from certify.cli import options, shell
from certify.questions import kind


def validate(
    file: options.CaseFile, as_json: options.Json = False, overrides: options.Set = None
) -> None:
    """Check a case and say what can be certified, without training.

    Exits 0 if the case is valid, and 2 if it is not.
    """
    from certify.report import terminal

    with shell.working(as_json):
        case = shell.load(file, shell.assignments(overrides))
        from certify.questions.run import outlook

        prospects = outlook(case)
    if as_json:
        shell.print_json({"title": case.title, "outlook": prospects})
        return
    terminal.say(case.title, "bold")
    dimensions = f"{len(case.chain.axes)} for the state, {len(case.chain.noise)} for the noise"
    if case.chain.speed is not None:
        dimensions = f"{len(case.chain.axes)} for the state. Time is continuous"
    terminal.say(f"The case is valid. Dimensions: {dimensions}.")
    for note in case.notes:
        terminal.say(note)
    for name, sentence in prospects.items():
        terminal.say(f"{kind(name).result.TITLE}: {sentence}")
