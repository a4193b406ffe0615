"""Modelled time: the clock that launches advance, and the reports that are made from it."""
