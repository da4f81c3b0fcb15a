"""Mail, chat exports and subtitles: who said what, and when."""

import json
from datetime import date
from email.message import EmailMessage

import pytest
import samples
from samples import chunks, omissions, read


def mail(body, id="<1@yard>", sender="Zoë Hale <zoe@example.org>", **headers):
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = sender, "bo@example.org", "Mast"
    message["Date"], message["Message-ID"] = "Sat, 02 Mar 2024 09:00:00 +0000", id
    for name, value in headers.items():
        message[name.replace("_", "-")] = value
    message.set_content(body, charset="iso-8859-1", cte="quoted-printable")
    return message


def said(name, content):
    return [(chunk.speaker, chunk.written, chunk.body) for chunk in chunks(name, content) if chunk.speaker]


def test_a_mail_has_its_sender_date_and_attachments():
    message = mail("I varnished it yesterday, señor.")
    message.add_attachment(samples.pdf("One.", "It is spruce."), "application", "pdf", filename="../survey.pdf")
    message.add_attachment(b"x", "application", "octet-stream", filename="plan.dwg")
    (letter, survey), problems = read("a.eml", message.as_bytes())
    first = letter.chunks[0]
    assert (first.speaker, first.written, first.body) == (
        "Zoë Hale",
        date(2024, 3, 2),
        "I varnished it yesterday, señor.",
    )
    assert first.context == "yesterday: 1 March 2024"
    assert "To: bo@example.org" in letter.chunks[1].body
    assert (survey.id, survey.chunks[1].location) == ("a.eml/survey.pdf", "attachment ../survey.pdf, page 2")
    assert ("path", first.links[0].target) in survey.names
    assert problems == [(None, "the attachment plan.dwg: no reader for .dwg files")]


def test_an_outlook_mail_reads_the_same():
    assert said("a.msg", samples.msg("Zoë Hale", "Mast", "It is spruce.")) == [
        ("Zoë Hale", date(2024, 3, 2), "It is spruce.")
    ]


def test_a_reply_links_to_its_thread_and_does_not_say_what_it_quotes():
    reply = mail(
        "Agreed.\n\nOn Saturday, Zoë wrote:\n> I will pay.", "<2@yard>", "Bo <bo@example.org>", In_Reply_To="<1@yard>"
    )
    box = b"".join(
        b"From a@example.org Sat Mar  2 09:00:00 2024\n%b\n" % one.as_bytes() for one in (mail("I will pay."), reply)
    )
    (first, second), _ = read("a.mbox", box)
    assert ("path", second.chunks[0].links[0].target) in first.names
    assert first.metadata["thread"] == second.metadata["thread"]
    assert box.split(b"\n")[second.chunks[0].line - 1].startswith(b"From a@")
    assert "I will pay" not in repr(second)
    assert "For the paint" in repr(read("a.mbox", box.replace(b"> I will pay.", b"> I will pay. For the paint?")))
    # Alone, it is the only record of the earlier mail.
    assert [(chunk.speaker, "I will pay" in chunk.body) for chunk in chunks("a.eml", reply.as_bytes())] == [
        ("Bo", False),
        ("", False),
        ("", True),
    ]


ADA = "Ada Finch <ada@example.org>"
FRENCH = [f"De : {ADA}", "Envoyé : vendredi 1 mars 2024 16:11", "À : Zoë Hale", "Objet : Mast"]


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("plain", "Noted.\n\n" + "\n".join(FRENCH) + "\n\nI will pay."),
        ("plain", "Noted.\n-----元のメッセージ-----\n差出人: Ada Finch\n日時: 2024年3月1日\n件名: 帆\n\nI will pay."),
        ("plain", f"Noted.\n\n---- Fwd ----\nSubject: Mast\nDate: 1 Mar 2024 16:11\nFrom: {ADA}\n\nI will pay."),
        ("plain", f"Am 01.03.2024 um 16:11 schrieb {ADA}:\n> I will pay.\n\nNoted."),
        ("plain", "Noted.\n\nOn Fri, 1 Mar 2024 at 16:11, Ada Finch <\nada@example.org> wrote:\n\n> I will pay."),
        ("html", "<p>Noted.</p><div><p><b>" + "<br>".join(FRENCH).replace("<ada", "&lt;ada") + "</p><p>I will pay."),
        (
            "html",
            "<div>Le 1 mars 2024 à 16:11, Ada Finch &lt;ada@example.org&gt; a écrit :</div>"
            '<blockquote type="cite"><p>I will pay.</p></blockquote><p>Noted.</p>',
        ),
    ],
)
def test_a_quote_is_its_own_authors_in_any_language(kind, body):
    message = mail("")
    message.set_content(body, subtype=kind)
    assert [(who, text) for who, _, text in said("a.eml", message.as_bytes())] == [
        ("Zoë Hale", "Noted."),
        ("Ada Finch", "I will pay."),
    ]


@pytest.mark.parametrize(
    "body",
    [
        "What: Launch\nWhen: 9 May 2024 14:00\nWhere: The slip\n\nI will pay.",
        "Guest: bo@example.org\nArrival: 9 May 2024 14:00\nRoom: 4\n\nI will pay.",
        f"I will pay in 2024\n\nOn 1 Mar 2024 at 16:11, {ADA} wrote:\n> When?",
    ],
)
def test_what_only_looks_like_an_introduction_is_the_senders_own(body):
    assert [who for who, _, text in said("a.eml", mail(body).as_bytes()) if "I will pay" in text] == ["Zoë Hale"]


def test_the_author_of_a_forwarded_mail_answers_who(memory, tmp_path):
    lines = ["From: Bo Lund <bo@example.org>", "Subject: TR: Mast", "", "See.", "", *FRENCH, "", "I ordered the mast."]
    (tmp_path / "a.eml").write_text("\n".join(lines))
    memory.add(tmp_path / "a.eml")
    assert memory.ask("Who ordered the mast?").answer == "Ada Finch"


@pytest.mark.parametrize("name", ["Inbox", "2024-March.txt", "a.mbox"])
def test_a_mailbox_is_told_by_its_content(name):
    head = "From ada at example.org  Sat Mar  2 09:00:00 2024\n{}From: ada at example.org (Ada Finch)\nSubject: A\n\n"
    box = (
        head.format("") + "From Friday the tap runs at 9:30.\nIt is cold.\n\n" + head.format("X-Mozilla-Status: 0009\n")
    )
    assert said(name, box + "Deleted.") == [("Ada Finch", None, "From Friday the tap runs at 9:30. It is cold.")]


def test_an_outlook_mail_has_its_code_page_and_a_real_address():
    texts = {0x37: "桅杆", 0x1000: "是雲杉。", 0x0C1A: "林", 0x0C1F: "/o=Yard/cn=Lin", 0x5D01: "lin@example.org"}
    [letter], problems = read("a.msg", samples.outlook_item(texts, code_page=950))
    assert (letter.title, letter.chunks[0].body, problems) == ("桅杆", "是雲杉。", [])
    assert letter.metadata["from"] == '"林" <lin@example.org>'


def test_attachments_count_against_the_limits(monkeypatch):
    message = mail("Core.")
    for _ in range(3):
        message, inner = mail("See below."), message
        message.add_attachment(inner)
    assert len(read("a.eml", message.as_bytes())[0]) == 4
    monkeypatch.setattr("traversal.formats.containers.MAX_NESTING", 2)
    assert "nested more than 2" in read("a.eml", message.as_bytes())[1][0][1]
    monkeypatch.setattr("traversal.formats.source.MAX_UNPACKED", 100)
    assert "unpacks to more" in read("a.eml", message.as_bytes())[1][0][1]


DAY = date(2024, 3, 2)
TALK = [("user", DAY, "I have 3 hens."), ("assistant", DAY, "Good.")]


def test_chatgpt_gives_the_branch_that_stands():
    def node(parent, role, text):
        return {"parent": parent, "message": {"author": {"role": role}, "content": {"parts": [text]}}}

    mapping = {"r": {"message": None}, "a": node("r", "user", "I have 3 hens."), "b": node("a", "assistant", "Good.")}
    mapping["c"] = node("r", "user", "I have 30 hens.")
    export = json.dumps([{"title": "Coop", "create_time": 1709370000.5, "mapping": mapping, "current_node": "b"}])
    assert said("conversations.json", export) == TALK
    assert read("conversations.json", export)[0][0].byline == "Coop"
    assert omissions("conversations.json", export) == {"turns that were edited or regenerated"}


def test_claude_gives_what_was_said_without_its_reasoning():
    parts = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Good."}]
    turns = [
        {"sender": "human", "text": "I have 3 hens."},
        {"sender": "assistant", "text": "Hm. Good.", "content": parts},
    ]
    export = [{"uuid": "u", "chat_messages": [{**turn, "created_at": "2024-03-02T09:00:00.12Z"} for turn in turns]}]
    assert said("conversations.json", json.dumps(export)) == TALK


AT, HENS = "2024-03-02T09:00:00Z", "I have 3 hens."
BLOCK = {"type": "section", "text": {"type": "mrkdwn", "text": HENS}}
SLACK = {"type": "message", "username": "Ada", "text": "", "ts": "1709370000.0002"}
PARTS = ["I have ", {"type": "strikethrough", "text": "2"}, {"type": "bold", "text": "3"}, " hens."]
TELEGRAM = {"id": 1, "name": "Coop", "messages": [{"type": "message", "date": AT, "from": "Ada", "text": PARTS}]}


@pytest.mark.parametrize(
    "export",
    [
        TELEGRAM,
        {"chats": {"list": [TELEGRAM]}},
        {
            "channel": {"id": "2"},
            "messages": [{"author": {"name": "a1", "nickname": "Ada"}, "timestamp": AT, "content": HENS}],
        },
        {"chats": [{"id": "g", "name": "Coop", "messages": [{"role": "user", "name": "Ada", "text": HENS, "at": AT}]}]},
        [
            {
                "role": "user",
                "name": "Ada",
                "at": AT,
                "content": 'I have 3 \ue200entity\ue202["x","hens"]\ue201. \ue200cite\ue202t0\ue201',
            }
        ],
        [SLACK | {"blocks": [BLOCK]}],
        [SLACK | {"attachments": [{"fallback": "[no preview]", "blocks": [BLOCK]}]}],
    ],
)
def test_every_export_says_who_said_what_and_when(export):
    assert said("a.json", json.dumps(export)) == [("Ada", DAY, HENS)]


@pytest.mark.parametrize(
    "export",
    [
        "14/03/2024, 21:02 - Ada added Bo\n14/03/2024, 21:05 - Ada: Hens:\nthree\n14/03/2024, 21:06 - Bo: null",
        "\u200e[3/14/24, 9:05:00\u202fPM] Ada: Hens:\nthree\n[3/14/24, 9:06:00\u202fPM] Bo: \u200eimage omitted",
        "14.03.24, 21:05 - Ada: Hens: ~two~\nthree",
        "2024-03-14, 9:05 p.m. - Ada: Hens:\nthree",
        "14/03/2024 às 21:05 - Ada: Hens:\nthree\n14/03/2024 às 21:06 - Bo: <Mídia oculta>",
        "[2024/3/14 晚上9:05:00] Ada: Hens:\nthree",
        "14/3/67 21:05 - Ada: Hens:\nthree",
        "14/3/24, 9:05 μ.μ. - Ada: Hens:\nthree",
        "٢٠٢٤/٣/١٤، ٩:٠٥ م - Ada: Hens:\nthree",
    ],
)
def test_whatsapp_reads_the_same_from_any_phone(export):
    [chunk] = [one for one in chunks("_chat.txt", export) if (one.speaker, one.body) != ("notice", "Ada added Bo")]
    assert (chunk.speaker, chunk.moment, chunk.body) == ("Ada", "2024-03-14T21:05:00+00:00", "Hens: three")


def test_whatsapp_reports_dates_that_could_be_either_and_a_log_is_no_chat():
    assert "read day first" in read("a.txt", "02/03/2024, 21:05 - Ada: Hi")[1][0][1]
    assert not said("a.txt", "2024-03-14 21:05:00 - ERROR: disk full")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.srt",
            "1\n00:00:01,000 --> 00:00:02,000\nHello.\n\n2\n01:02:03,000 --> 01:02:04,000\nAda: <i>The tide\n\n"
            "3\n01:02:05,000 --> 01:02:06,000\nturns.</i>",
        ),
        (
            "a.vtt",
            "WEBVTT\n\n00:01.000 --> 00:02.000\nHello.\n\n01:02:03.000 --> 01:02:04.000\n<v Ada>The tide\n\n"
            "01:02:05.000 --> 01:02:06.000\nThe tide\nturns.",
        ),
    ],
    ids=["srt", "vtt"],
)
def test_subtitles_are_running_speech_with_a_time(name, text):
    last = chunks(name, text)[-1]
    assert (last.location, last.line, last.body) == ("at 01:02:03", 7, "Ada: The tide turns.")


def test_slack_names_its_people_and_the_speaker_answers_who(memory, tmp_path):
    export = tmp_path / "export"
    (export / "yard").mkdir(parents=True)
    people = {"U1": "Ada Finch", "U2": "Bo Lund"}
    (export / "users.json").write_text(json.dumps([{"id": id, "real_name": name} for id, name in people.items()]))
    texts = {"U1": "<@U2> is the crane &amp; hoist ready?", "U2": "I greased the crane after lunch."}
    day = [{"type": "message", "user": id, "text": text, "ts": "1709380000.0002"} for id, text in texts.items()]
    (export / "yard" / "2024-03-02.json").write_text(json.dumps(day))
    memory.add(export)
    assert memory.ask("Who greased the crane?").answer == "Bo Lund"
    hits = memory.retrieve("Is the hoist ready?").hits
    assert ("Ada Finch", "Bo Lund is the crane & hoist ready?") in [(hit.speaker, hit.text) for hit in hits]


def test_a_record_with_a_role_or_a_sender_stays_a_record():
    records = [{"text": HENS, "role": "user"}, {"text": HENS, "sender": "Ada", "created_at": AT}]
    assert [document.kind for document in read("a.json", json.dumps(records))[0]] == ["source", "source"]
