"""The report as JUnit XML, which CI systems display."""

from collections.abc import Mapping
from xml.etree import ElementTree

from .report import Report, explanation


def as_junit(reports: Mapping[str, Report]) -> str:
    """One suite for each name."""
    suites = ElementTree.Element("testsuites")
    for name, report in reports.items():
        _add_suite(suites, name, report)
    ElementTree.indent(suites)
    return ElementTree.tostring(suites, encoding="unicode", xml_declaration=False) + "\n"


def _add_suite(suites: ElementTree.Element, name: str, report: Report) -> None:
    suite = ElementTree.SubElement(suites, "testsuite", name=name, tests=str(len(report.results)), errors="0")
    for result in report.results:
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=result.name, time=str(result.seconds))
        if report.fails_the_run(result):
            ElementTree.SubElement(case, "failure", message=result.detail).text = "\n".join(explanation(result))
        elif result.status == "skip":
            ElementTree.SubElement(case, "skipped", message=result.detail)
        else:
            ElementTree.SubElement(case, "system-out").text = result.detail
    suite.set("failures", str(len(suite.findall("*/failure"))))
    suite.set("skipped", str(len(suite.findall("*/skipped"))))
