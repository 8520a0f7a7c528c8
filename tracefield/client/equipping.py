from tracefield.transport.modes import Bound, Mode


class Equipping(Bound[Mode]):
    pass
