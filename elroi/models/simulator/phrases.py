"""The simulator's wording, in each language that it speaks."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Phrases:
    common_words: frozenset[str]
    """They tell the language of a prompt, and say nothing of its subject."""
    gather: tuple[str, ...]
    combine: tuple[str, ...]
    knows: tuple[str, ...]
    works: tuple[str, ...]
    builds: tuple[str, ...]
    opening: tuple[str, ...]
    closing: tuple[str, ...]
    revised: str
    verdict: tuple[str, ...]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ENGLISH = Phrases(
    common_words=_words(
        "the an of and to in is are was were what who when where why how which for with on my our your i you "
        "we it this that about please write make give tell can does did from hello hi be by at have has am"
    ),
    gather=("Say what you know that bears on: ", "Gather the facts needed for: ", "Do your part of: "),
    combine=("Build on the earlier results to answer: ", "Bring the earlier results together for: "),
    knows=("From what I know", "In my brief", "What bears on this"),
    works=(
        "I looked at “{task}” and noted the main points.",
        "I went through “{task}” and kept what matters.",
        "I took up “{task}” and listed the open questions.",
        "I weighed “{task}” and chose the simplest course.",
    ),
    builds=("Building on earlier steps:", "From the results so far:", "Taking in the team's work:"),
    opening=("Here is what we have on “{task}”:", "On “{task}”, in short:", "You asked: “{task}”. We found:"),
    closing=(
        "This answer is simulated: no model wrote it.",
        "This is a simulated answer; a real one needs a provider.",
        "Simulated answer: it shows the flow, not real findings.",
    ),
    revised="Revised after the review.",
    verdict=(
        "Simulated verdict: no model read this answer, and the score says nothing of its quality.",
        "Simulated verdict: the score only shows how the quality gate works.",
    ),
)

PORTUGUESE = Phrases(
    common_words=_words(
        "o os as um uma de do da dos das e é em no na nos nas que quem qual quais quando onde como por para "
        "com meu minha seu sua eu você voce não nao são sao foi tem há alguém alguem sobre escreva faça faca "
        "crie quantos quantas quanto olá ola oi bom dia obrigado isso ao à mais "
        "resuma explique sou preciso quero"
    ),
    gather=("Diga o que você sabe sobre: ", "Reúna os fatos necessários para: ", "Faça a sua parte em: "),
    combine=("Use os resultados anteriores para responder: ", "Junte os resultados anteriores para: "),
    knows=("Pelo que sei", "Nas minhas instruções", "O que importa aqui"),
    works=(
        "Analisei “{task}” e anotei os pontos principais.",
        "Examinei “{task}” e separei o que importa.",
        "Estudei “{task}” e listei as dúvidas em aberto.",
        "Avaliei “{task}” e escolhi o caminho mais simples.",
    ),
    builds=(
        "A partir das etapas anteriores:",
        "Com os resultados até aqui:",
        "Somando o trabalho da equipe:",
    ),
    opening=(
        "Eis o que temos sobre “{task}”:",
        "Sobre “{task}”, em resumo:",
        "Você pediu: “{task}”. Apuramos:",
    ),
    closing=(
        "Esta resposta é simulada: nenhum modelo a escreveu.",
        "Esta é uma resposta simulada; uma real precisa de um provedor.",
        "Resposta simulada: mostra o fluxo, não descobertas reais.",
    ),
    revised="Revisado após a avaliação.",
    verdict=(
        "Avaliação simulada: nenhum modelo leu esta resposta, e a nota nada diz da sua qualidade.",
        "Avaliação simulada: a nota só mostra como a verificação funciona.",
    ),
)


def phrases_for(*texts: str) -> Phrases:
    """The language of the first text that shows one."""
    for text in texts:
        start = text[:2000].lower()
        words = re.findall(r"\w+", start)
        english = sum(word in ENGLISH.common_words for word in words)
        # "as", "do" and "no" are English words too.
        portuguese = sum(word in PORTUGUESE.common_words and word not in ("as", "do", "no") for word in words)
        portuguese += len(re.findall("[ãõçêô]", start))
        if english != portuguese:
            return ENGLISH if english > portuguese else PORTUGUESE
    return ENGLISH
