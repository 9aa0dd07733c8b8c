"""The scripts and limits from which the form of tools/job-script.md works."""

import json

from tfhpc import sites
from tfhpc.lesson.markup import code_block
from tfhpc.workbook.job_script import GPUS, NODES, offer


def render(site: sites.Site) -> str:
    others = [sites.load(name) for name in sites.shipped() if name != site.name]
    offers = {"gpus": GPUS, "nodes": NODES, "clusters": [offer(one) for one in (site, *others)]}
    data = json.dumps(offers).replace("<", "\\u003c")  # a profile's text cannot end the element
    element = f'<script type="application/json" id="job-offers">{data}</script>'
    return code_block(element, "{raw} html")
