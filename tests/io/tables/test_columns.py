import pytest

from hierjax import HierjaxError, HierjaxWarning
from hierjax.io.columns import TrainedColumns


@pytest.mark.parametrize(
    ("header", "text", "labels"),
    [
        ("Title,Body,Category", ["Title", "Body"], ["Category"]),
        ("ticket_id,issueDescription,Tags", ["issueDescription"], ["Tags"]),
        ("Abstract,Cat2,Cat1", ["Abstract"], ["Cat1", "Cat2"]),
        ("text,Unterkategorie,Kategorie", ["text"], ["Kategorie", "Unterkategorie"]),
        ("text,Category,Category 2", ["text"], ["Category", "Category 2"]),
        ("text,Category,Subcategory 1", ["text"], ["Category", "Subcategory 1"]),
        ("text,Sub-category,Category", ["text"], ["Category", "Sub-category"]),
    ],
)
def test_a_guess_of_the_columns_is_reported(header, text, labels, read):
    with pytest.warns(HierjaxWarning, match=f"a: guessed .*'{labels[0]}'.*--label_column"):
        chosen = read(f"{header}\n1,a,B\n2,c,D\n").columns
    assert (chosen.text, chosen.labels) == (text, labels)


def test_there_is_no_guess_between_two_likely_columns(read):
    with pytest.raises(HierjaxError, match=r"no column 'labels'.*--label_column"):
        read("text,topic,category\na,A,B\n")


@pytest.mark.parametrize(
    ("header", "earlier", "unread"),
    [
        ("text,label,sublabel,note", {}, "'sublabel'"),
        ("text,label,label_2,label_text", {}, "'label_2'"),
        ("text,Department,L1,L2", {"trained": TrainedColumns(labels=["L1", "L2"])}, "'Department'"),
        (
            "text,A,B,C",
            {"trained": TrainedColumns(labels=["A", "B"]), "label_form": "indicators"},
            "'C'",
        ),
    ],
)
def test_columns_that_look_like_further_labels_are_named(header, earlier, unread, read):
    with pytest.warns(HierjaxWarning, match=f"and not from {unread}; name all"):
        read(f"{header}\na,1,1,1\n", **earlier)


def test_the_columns_of_training_that_are_missing_are_named(read):
    with pytest.warns(HierjaxWarning, match="there is no column 'Title'"):
        read("Name,Text\na,b\n", trained=TrainedColumns(text=["Title", "Text"]), need_labels=False)
    with pytest.raises(HierjaxError, match="there is no column 'B'"):
        read("text,A,C\na,1,0\n", trained=TrainedColumns(labels=["A", "B", "C"]))


def test_a_model_remembers_its_id_column(command, write):
    write("a.csv", "text,labels,ticket\nwet tap,Leak,7\ndark room,Fuse,8\n")
    command("train", "a.csv", "--model=m.hjx", "--id_column=ticket", "--learner=hsvm")
    assert command("predict", "a.csv", "--model=m.hjx").out.startswith("ticket,labels")


def test_a_repeated_flag_is_reported(command, write):
    write("a.csv", "x,y,labels\na,b,A\n")
    outcome = command("inspect", "a.csv", "--text_column=x", "--text_column=y")
    assert "--text_column is repeated, and only the last counts" in outcome.err
