import pandas as pd
import pytest

import wfkit as wk


@pytest.mark.parametrize(
    ("kind", "secret"),
    [
        ("EMAIL", "first.o'last+tag@mail.example.co.uk"),
        ("EMAIL", "13800138000@example.com"),
        ("EMAIL", "ａｂ＠ｅｘａｍｐｌｅ．ｃｏｍ"),
        *(
            ("PHONE", number)
            for number in (
                "+1 (202) 555-0143", "(202) 555-0143", "202-555-0143", "202.555.0143", "555-0143",
                "2025550143", "+44 20 7946 0958", "020 7946 0958", "01.99.00.12.34",
                "+86 138 0013 8000", "13800138000", "138-0013-8000", "8613800138000",
                "138 - 1234 - 5678", "+49 (0)30 / 1234567", "030/12345678",
                "010-12345678", "１３８００１３８０００",
            )
        ),
        ("CARD", "4111 1111 1111 1111"),
        ("CARD", "4111-1111-1111-1111"),
        ("CARD", "4111  1111  1111  1111"),
        ("CARD", "4111 - 1111 - 1111 - 1111"),
        ("EMAIL", "john%40example.com"),
        ("CARD", "4111111111111111"),
        ("CARD", "3782 822463 10005"),
        ("CARD", "378282246310005"),
        ("CARD", "6212345678901234567"),
        ("ID", "11010519491231002X"),
        ("ID", "110105 19491231 0021"),
        ("ID", "110105491231002"),
    ],
)  # fmt: skip
def test_it_is_masked_in_english_and_in_chinese(kind, secret):
    for frame in ("Use {}, please.", "It is {}.", "我的是{}请回复", "（号码：{}）"):
        assert wk.mask(frame.format(secret)) == frame.format(f"[{kind}]")


@pytest.mark.parametrize(
    "text",
    [
        "On 2030-03-04 09:15:00 and 04/03/2030 10:30, in 2029-2030",
        "I paid $1,249.50, then 12345.67 and 300 more",
        "Order 12345678, version 10.15.7, error 0x80070005, host 192.168.100.200",
        "A score of 0.13800138000, and @support, or 9.1234567890e-05",
    ],
)
def test_dates_sums_and_short_numbers_stay(text):
    assert wk.mask(text) == text


def test_loading_masks_every_column_but_the_id_and_the_label():
    row = {"id": "2025550143", "text": "a@example.com", "label": "x", "amount": 49.9}
    more = {"phone": 13800138000, "who": {"mail": ["b@example.com"]}}
    tickets = wk.load_tickets(pd.DataFrame([row | more]), mask=True)
    hidden = {"text": "[EMAIL]", "phone": "[PHONE]", "who": {"mail": ["[EMAIL]"]}}
    assert tickets.iloc[0].to_dict() == row | hidden


def test_an_address_in_chinese_letters_and_an_error_message_are_masked(load):
    assert wk.mask("邮箱：张三@example.com") == "邮箱：[EMAIL]"
    with pytest.raises(wk.InputError, match=r"\[PHONE\]"):
        load("call 202-555-0143,a\nhello,b\n", mask=True)


@pytest.mark.parametrize(
    "address",
    [
        "李四@公司.cn", "li@邮件.例子.com.cn", "李四@例子.中国", "li四@example.com",
        "пётр@пример.рф", "νίκος@παράδειγμα.ελ", "सीता@उदाहरण.भारत", "علي@مثال.مصر",
        "たなかたろう@例え.jp", "철수@예시.한국", "li@example.xn--fiqs8s",
    ],
)  # fmt: skip
def test_an_address_in_any_script_is_masked(address):
    assert wk.mask(f"邮箱：{address}请回复 {address}.") == "邮箱：[EMAIL]请回复 [EMAIL]."


def test_a_mention_in_chinese_is_no_address():
    assert wk.mask("请@客服处理.谢谢") == "请@客服处理.谢谢"
