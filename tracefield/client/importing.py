from tracefield.transport.modes import Bound, Mode


class Importing(Bound[Mode]):
    pass
