"""Every word that present mode says itself, in English and in Portuguese."""

from dataclasses import dataclass
from typing import Literal

from elroi.text import units
from elroi.ui import thumbs
from elroi.ui.key_offer import ENGLISH

Code = Literal["en", "pt"]

LABELS: dict[str, tuple[str, str]] = {
    "other_language": ("Português", "English"),
    "ask": ("Ask the squad…", "Pergunte à equipe…"),
    "follow_up": ("Ask a follow-up…", "Continue a conversa…"),
    "at_work": ("The squad is at work…", "A equipe está trabalhando…"),
    "examples": ("Try asking", "Experimente perguntar"),
    "no_examples": ("Type a question below.", "Escreva uma pergunta abaixo."),
    "playlist": ("Recorded runs", "Execuções gravadas"),
    "new": ("New conversation", "Nova conversa"),
    "inspect": ("Look inside", "Ver por dentro"),
    "leave": ("Open Elroi", "Abrir o Elroi"),
    "stop": ("Stop", "Parar"),
    "earlier": ("Earlier:", "Antes:"),
    "simulated": ("Simulated", "Simulação"),
    "edited": ("Edited by a person", "Editado por uma pessoa"),
    "scripted": ("Scripted", "Roteirizada"),
    "reviewer": ("Judge", "Juiz"),
    "more": ("and {} more", "e mais {}"),
    "previous_page": ("Previous page", "Página anterior"),
    "next_page": ("More", "Mais"),
    # What an agent is doing.
    "idle": ("", ""),
    "waiting": ("waiting", "aguardando"),
    "planning": ("planning", "planejando"),
    "leading": ("coordinating", "coordenando"),
    "thinking": ("thinking", "pensando"),
    "consulting": ("using a tool", "usando uma ferramenta"),
    "writing": ("writing", "escrevendo"),
    "reviewing": ("judging", "avaliando"),
    "reconnecting": ("trying again", "tentando de novo"),
    "done": ("done", "concluído"),
    "kept": ("kept from before", "aproveitado"),
    "approved": ("accepted", "aceitou"),
    "objected": ("asked for better", "pediu melhorias"),
    "skipped": ("skipped", "dispensado"),
    "conditional": ("only if needed", "só se for preciso"),
    "unfinished": ("did not finish", "não terminou"),
    # What happens in a run.
    "starting": ("The squad is getting ready…", "A equipe está se preparando…"),
    "plans": ("{} is planning the work…", "{} está planejando o trabalho…"),
    "planned_one": ("{} handed out one task.", "{} distribuiu uma tarefa."),
    "planned": ("{} handed out {} tasks.", "{} distribuiu {} tarefas."),
    "reviews": ("The judge is reading the answer…", "O juiz está lendo a resposta…"),
    "rejected": ("The judge asked for a better answer.", "O juiz pediu uma resposta melhor."),
    "improved": (
        "The judge asked for a better answer, and got this one.",
        "O juiz pediu uma resposta melhor, e recebeu esta.",
    ),
    "stumbled": ("Something went wrong, so the squad tries again.", "Algo falhou, e a equipe tenta de novo."),
    "answer": ("Answer", "Resposta"),
    "cut_off": ("The answer was cut off before its end.", "A resposta foi cortada antes do fim."),
    "back": ("Back", "Voltar"),
    "no_part": ("No part in this answer so far.", "Sem participação nesta resposta até agora."),
    # The figures.
    "score": ("Judge's score", "Nota do juiz"),
    "out_of": ("{} out of 100", "{} de 100"),
    "not_scored": ("not scored", "sem nota"),
    "time": ("Time", "Tempo"),
    "seconds": ("{} seconds", "{} segundos"),
    "instant": ("under a second", "menos de 1 segundo"),
    "cost": ("Cost", "Custo"),
    "free": ("nothing", "nada"),
    "cost_simulated": ("none (simulated)", "nenhum (simulação)"),
    "under_a_cent": ("under a cent", "menos de US$ 0,01"),
    "dollars": ("${}", "US$ {}"),
    "unknown": ("unknown", "desconhecido"),
    # Why there is no answer.
    "unreachable": (
        "The squad could not reach its AI service this time.",
        "A equipe não conseguiu acessar o serviço de IA desta vez.",
    ),
    "never_approved": (
        "The judge did not accept any of the answers this time.",
        "O juiz não aceitou nenhuma das respostas desta vez.",
    ),
    "limit": (
        "The squad stopped at the limit that was set for one question.",
        "A equipe parou no limite definido para uma pergunta.",
    ),
    "failed": ("The squad could not finish this time.", "A equipe não conseguiu terminar desta vez."),
    "cancelled": (
        "The squad was stopped before it had an answer.",
        "A equipe foi parada antes de responder.",
    ),
    "interrupted": (
        "The squad was interrupted before it had an answer.",
        "A equipe foi interrompida antes de responder.",
    ),
    "paused": ("The squad is paused.", "A equipe está em pausa."),
    "asks_approval": ("{} asks for approval to use {}.", "{} pede aprovação para usar {}."),
    "approved_before": ("The same action was approved before.", "A mesma ação já foi aprovada antes."),
    "owner_decides": ("The presenter decides.", "Quem apresenta decide."),
    "approve": ("Approve", "Aprovar"),
    "deny": ("Deny", "Negar"),
    "no_worker": (
        "The question is in the queue, but no worker is running.",
        "A pergunta está na fila, mas nenhum servidor está ativo.",
    ),
    "cannot_start": ("The squad cannot start right now.", "A equipe não consegue começar agora."),
    "no_run": ("That run is not here any more.", "Essa execução não está mais aqui."),
    "no_squad": (
        "That squad is not available. It may have been deleted.",
        "Essa equipe não está disponível. Talvez tenha sido excluída.",
    ),
    "details": ("Details", "Detalhes"),
    "again": ("Try again", "Tentar de novo"),
    "go_on": ("Continue", "Continuar"),
    "slow": ("The AI service is slow.", "O serviço de IA está lento."),
    "recorded": ("Play the recording of this question", "Ver a gravação desta pergunta"),
    "warning": (ENGLISH.warning, "Isso parece conter uma chave. Ainda não foi enviado."),
    "without_key": (ENGLISH.without_key, "Enviar sem a chave"),
    "with_key": (ENGLISH.with_key, "Enviar como está"),
    "not_sent": (ENGLISH.not_sent, "Não enviar"),
    # Files that wait for a prompt.
    "remove": ("Remove", "Remover"),
    # Feedback.
    "thumb_up": (thumbs.ENGLISH.thumb_up, "Gostei"),
    "thumb_down": (thumbs.ENGLISH.thumb_down, "Não gostei"),
    "comment": (thumbs.ENGLISH.comment, "Comentar"),
    "what_was_right": (thumbs.ENGLISH.what_was_right, "Do que você gostou?"),
    "what_was_wrong": (thumbs.ENGLISH.what_was_wrong, "O que estava errado, ou qual seria a resposta certa?"),
    "send_comment": (thumbs.ENGLISH.send_comment, "Enviar"),
    # Replay.
    "replay_of": ("Replay of a run from {}", "Reprise de uma execução de {}"),
    "play": ("Play", "Reproduzir"),
    "pause": ("Pause", "Pausar"),
    "step": ("Step", "Avançar"),
    "step_back": ("Back", "Recuar"),
    "position": ("Position in the replay", "Posição na reprise"),
    "speed": ("Speed", "Velocidade"),
    "next": ("Next recording", "Próxima gravação"),
    "live": ("Go live", "Voltar ao vivo"),
}


@dataclass(frozen=True)
class Language:
    """A language's labels. Called with a label's name and the values for its gaps, it gives text."""

    code: Code

    @classmethod
    def of(cls, tag: str | None) -> "Language":
        """The language of a tag such as `pt-BR`. Any other than Portuguese gets English."""
        return cls("pt" if (tag or "").strip().lower().startswith("pt") else "en")

    def __call__(self, name: str, *values: object) -> str:
        return LABELS[name][self.code == "pt"].format(*values)

    def number(self, text: str) -> str:
        return text.translate(str.maketrans(".,", ",.")) if self.code == "pt" else text

    def score(self, value: float | None) -> str:
        return self("not_scored") if value is None else self("out_of", self.number(units.score(value)))

    def duration(self, ms: float) -> str:
        if ms < 1000:
            return self("instant")
        return self("seconds", self.number(f"{ms / 1000:.1f}")) if ms < 59_950 else units.duration(ms)

    def cost(self, usd: float | None, *, simulated: bool = False, estimated: bool = False) -> str:
        if simulated and not usd:
            return self("cost_simulated")
        if not usd:
            return self("unknown" if usd is None else "free")
        return (
            self("under_a_cent")
            if usd < 0.01
            else "≈ " * estimated + self("dollars", self.number(f"{usd:,.2f}"))
        )
