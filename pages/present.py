from elroi.ui import shell
from elroi.ui.present import screen
from elroi.ui.present.show import attach

with shell.page("Present", heading=False):
    screen.dress()
    show = attach()
    screen.top_bar(show)
    screen.middle(show)
    screen.prompt_box(show)
