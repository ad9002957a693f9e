from calc.errors import CalcError, ParseError


def test_an_error_keeps_its_message_and_position():
    error = ParseError("oops", 3)
    assert (error.message, error.position, str(error)) == ("oops", 3, "oops")


def test_the_caret_can_be_at_either_end_of_the_line():
    assert CalcError("oops", 0).render("1 +") == "1 +\n^ oops"
    assert CalcError("oops", 3).render("1 +") == "1 +\n   ^ oops"
