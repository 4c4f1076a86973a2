# SPDX-License-Identifier: Apache-2.0
#
# An SQLite file can define no function, so this spells out the one that views.sql needs. It is part
# of the schema's text.
#
# UNPACK(blob) turns a blob of packed.h into the members of a JSON object and its closing brace. The
# name of each is a key, and its value an array of the numbers from that key on, as strings.
s/UNPACK(\([^()]*\))/'"' || replace(replace(replace(replace(replace(replace(hex(\1), 'F', 'EED'),\
		'E', 'DD'), 'C', 'B1A'), 'D', '","'), 'B', '":["'), 'A', '"],"') || '":[]}'/
