/* The kinds of thing that are stored once, by content. */
#pragma once

/* A kind refers only to later kinds, and a stack also to smaller stacks. The store keeps these
 * numbers. */
enum entry_kind {
    ENTRY_PROFILE = 0,
    ENTRY_SERIES = 1,
    ENTRY_RESOURCE = 2,
    ENTRY_SCOPE = 3,
    ENTRY_STACK = 4,
    ENTRY_LOCATION = 5,
    ENTRY_FUNCTION = 6,
    ENTRY_MAPPING = 7,
    ENTRY_SET = 8,
    ENTRY_ATTRIBUTE = 9,
    ENTRY_STRING = 10,
    ENTRY_KINDS,
};
