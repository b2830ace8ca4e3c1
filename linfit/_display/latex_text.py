"""Any text as LaTeX that pdflatex compiles with no package."""

import re
import unicodedata
from functools import cache


def _commands(pairs: str, form: str) -> dict[str, str]:
    """From "≥geq ≤leq", each symbol and its command in `form`."""
    return {pair[0]: form.replace("@", "\\" + pair[1:]) for pair in pairs.split()}


_SYMBOLS = {
    **{symbol: "\\" + symbol for symbol in "&%$#_{}"},
    **{symbol: "{" + symbol + "}" for symbol in "[]*"},  # After a row's \\, these would be its arguments.
    **_commands(
        r"\textbackslash ~textasciitilde ^textasciicircum <textless >textgreater |textbar `textasciigrave "
        "ßss æae ÆAE œoe ŒOE øo ØO łl ŁL ıi ¡textexclamdown ¿textquestiondown –textendash —textemdash …ldots "
        "‘textquoteleft ’textquoteright “textquotedblleft ”textquotedblright €texteuro £pounds ¥textyen ¢textcent "
        "‰textperthousand §S ¶P ©copyright ®textregistered ™texttrademark",
        "@{}",
    ),
    # The default font lacks these.
    **_commands(
        '"textquotedbl ðdh ÐDH þth ÞTH đdj ĐDJ ŋng ŊNG «guillemotleft »guillemotright „quotedblbase',
        r"{\fontencoding{T1}\selectfont@}",
    ),
    **_commands(
        "αalpha βbeta γgamma δdelta εvarepsilon ϵepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi πpi ρrho "
        "σsigma ςvarsigma τtau υupsilon φvarphi ϕphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma "
        "ΥUpsilon ΦPhi ΨPsi ΩOmega ≥geq ≤leq ⩾geq ⩽leq ≠neq ≈approx ≡equiv ∼sim ≪ll ≫gg ±pm ∓mp ×times ÷div ·cdot "
        "⋅cdot •bullet ∞infty √surd ∑Sigma ∏Pi ∆Delta ∂partial ∇nabla ∝propto ∈in ∉notin ∩cap ∪cup ⊂subset ∅emptyset "
        "¬neg ∧wedge ∨vee →rightarrow ←leftarrow ↔leftrightarrow ↑uparrow ↓downarrow ⇒Rightarrow ℓell",
        r"\ensuremath{@}",
    ),
    **_commands("†dagger ‡ddagger °circ ′prime", r"\ensuremath{{}^@}"),
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο⁄‐", "ABEZHIKMNOPTXo/-", strict=True)),  # They look the same.
    "−": r"\ensuremath{-}",
}
# By the combining character that Unicode splits from a letter.
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327\u0328",
        "`'^~=u.\"rHvdck",
        strict=True,
    )
)


@cache
def _character(character: str) -> str:
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if marks and letter.isascii() and letter.isalpha() and all(mark in _ACCENTS for mark in marks):
        for mark in marks:
            letter = f"\\{_ACCENTS[mark]}{{{letter}}}"
        return rf"{{\fontencoding{{T1}}\selectfont{letter}}}" if r"\k" in letter else letter
    if (simpler := unicodedata.normalize("NFKC", character)) != character:  # Such as ², ½ and the micro sign.
        text, kind = "".join(map(_character, simpler)), unicodedata.decomposition(character).partition(" ")[0]
        return {"<super>": rf"\textsuperscript{{{text}}}", "<sub>": rf"\textsubscript{{{text}}}"}.get(kind, text)
    # pdflatex has no glyph for it, and shows its number. XeLaTeX and LuaLaTeX take it as it is.
    return rf"\ifdefined\Umathcode {character}\else{{[}}U+{ord(character):04X}{{]}}\fi{{}}"


def in_latex(text: str) -> str:
    escaped = "".join(map(_character, unicodedata.normalize("NFC", text)))
    return re.sub(r"([-'])(?=\1)", r"\1{}", escaped)  # Two of these would merge into one glyph.
