from tracefield.transport.modes import Bound, Mode


class Seeding(Bound[Mode]):
    pass
