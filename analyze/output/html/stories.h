/* SPDX-License-Identifier: Apache-2.0 */
/* The incidents and findings of the page, each with the detail that explains it. */
#ifndef PERFREEL_ANALYZE_OUTPUT_HTML_STORIES_H
#define PERFREEL_ANALYZE_OUTPUT_HTML_STORIES_H

#include "analyze/output/html/page.h"
#include "analyze/query/findings.h"

#define STORIES_MAX_INCIDENTS 100

void stories_put(struct page *page, const struct findings *findings);

#endif
