"""Finite sites whose pages a crawler might take for a trap or for copies.

They are modelled on real sites and not on raycrawl's rules, so a site that loses pages is no reason to change the site.
`SITES` maps a name to a function that builds the site.
"""

from tests.support.finite_sites import catalogues, data, media, tables
from tests.support.finite_sites.generated import generated_site
from tests.support.finite_sites.noise import with_noise
from tests.support.finite_sites.pages import FiniteSite

__all__ = ["SITES", "FiniteSite", "generated_site", "with_noise"]

SITES = {build.__name__: build for module in (tables, media, catalogues, data) for build in module.SITES}
