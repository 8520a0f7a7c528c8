from tracefield.transport.modes import Bound, Mode


class Watching(Bound[Mode]):
    pass
