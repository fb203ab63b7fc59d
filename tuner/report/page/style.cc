#include "tuner/report/page/style.h"

namespace cmt::page {

// Plain colours, since many SVG viewers know no variables.
constexpr std::string_view kPlotStyle = R"(
svg{font:13px system-ui,-apple-system,"Segoe UI",Helvetica,Arial,sans-serif}
.ground{fill:#fff;stroke:#d8dee4} text{fill:#59636e} .strong,.title{fill:#1f2328}
.title{font-size:15px;font-weight:600} .grid{stroke:#e6eaef}
.c0{color:#c4570b} .c1{color:#0b6fd6} .c2{color:#7d8691} .c3{color:#1a8a4a} .c4{color:#9454d8}
.c5{color:#cf3b7e} .c6{color:#99800a} .c7{color:#0a9396} .c8{color:#3b3f46}
.mark{fill:currentColor} .c2 .line{stroke-dasharray:5 4}
.line{fill:none;stroke:currentColor;stroke-width:2.2;stroke-linejoin:round}
@media (prefers-color-scheme:dark){
.ground{fill:#151b23;stroke:#30363d} text{fill:#9fa8b3} .strong,.title{fill:#e6edf3}
.grid{stroke:#272e38}
.c0{color:#f0924a} .c1{color:#58a6ff} .c2{color:#8b949e} .c3{color:#4ac26b} .c4{color:#bc8cff}
.c5{color:#f778ba} .c6{color:#d9c23f} .c7{color:#3fd0d4} .c8{color:#dfe4ea}
}
)";

constexpr std::string_view kPageStyle = R"(
:root{color-scheme:light dark;--page:#f6f8fa;--card:#fff;--edge:#d8dee4;--ink:#1f2328;
--soft:#59636e;--accent:#0b6fd6;--alert:#fff3cd}
@media (prefers-color-scheme:dark){:root{--page:#0d1117;--card:#151b23;--edge:#30363d;
--ink:#e6edf3;--soft:#9fa8b3;--accent:#58a6ff;--alert:#3a2d0b}}
body{margin:0 auto;padding:28px 14px;max-width:1040px;background:var(--page);color:var(--ink);
font:15px/1.5 system-ui,-apple-system,"Segoe UI",Helvetica,Arial,sans-serif}
h1{margin:0;font-size:26px;line-height:1.25} h2{margin:32px 0 8px;font-size:19px}
h1,p{overflow-wrap:anywhere} p{margin:6px 0;color:var(--soft);max-width:80ch}
a{color:var(--accent)} footer{margin-top:32px;font-size:13px;color:var(--soft)}
.alert{margin:14px 0;padding:9px 14px;max-width:none;border-radius:8px;background:var(--alert);
color:var(--ink)}
.tiles,.plots{display:grid;gap:14px;margin:14px 0;align-items:start}
.tiles{grid-template-columns:repeat(auto-fit,minmax(150px,1fr));align-items:stretch}
.plots{grid-template-columns:repeat(auto-fill,minmax(min(100%,360px),1fr))}
.plots svg{display:block;width:100%;height:auto}
.tiles div,.table{background:var(--card);border:1px solid var(--edge);border-radius:8px}
.tiles div{padding:12px 16px;color:var(--soft);font-size:13px}
.tiles b{display:block;font-size:min(24px,5.2vw);color:var(--ink)}
.table{margin:14px 0;overflow-x:auto}
table{width:100%;border-collapse:collapse;font-size:14px;font-variant-numeric:tabular-nums}
th,td{padding:6px 14px;text-align:right;white-space:nowrap} td{border-top:1px solid var(--edge)}
th{color:var(--soft);font-weight:600} .left{text-align:left}
.long{white-space:normal;overflow-wrap:anywhere;min-width:30ch}
)";

}  // namespace cmt::page
