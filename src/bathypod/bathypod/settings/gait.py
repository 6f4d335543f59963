from bathypod.settings.section import Section


class GaitSettings(Section):
    pass
