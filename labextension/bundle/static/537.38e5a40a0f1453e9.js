"use strict";(self.rspackChunkshapelens_labextension=self.rspackChunkshapelens_labextension||[]).push([[537],{247(e,n,t){var r=t(601),o=t.n(r),a=t(314),s=(t.n(a))()(o());s.push([e.id,`.shapelens-blocker,
.shapelens-cause {
  text-decoration-skip-ink: none;
  text-underline-offset: 3px;
}
.shapelens-blocker {
  background: rgb(208 79 0 / 12%);
  text-decoration: underline wavy #e05a00 1px;
}
.shapelens-cause {
  text-decoration: underline dotted #e05a00 2px;
}

.shapelens-tooltip {
  max-width: min(560px, 80vw);
  padding: 6px 10px;
  border-left: 3px solid #d04f00;
  background: var(--jp-layout-color1);
  box-shadow: var(--jp-elevation-z4);
  color: var(--jp-ui-font-color0);
  font: var(--jp-ui-font-size1) / 1.5 var(--jp-ui-font-family);
  white-space: pre-line;
}

.shapelens-explain {
  display: flex;
  flex-wrap: wrap;
  gap: 4px 12px;
  align-items: center;
  margin: 8px 0 4px calc(var(--jp-cell-prompt-width) + var(--jp-cell-collapser-width));
  color: var(--jp-ui-font-color2);
  font-size: var(--jp-ui-font-size1);
}
.shapelens-explain button.jp-mod-styled.jp-mod-accept {
  border-radius: 5px;
  background: #0072b2;
  color: white;
  letter-spacing: 0;
  cursor: pointer;
}
.shapelens-explain button:disabled {
  opacity: 0.5;
}

.shapelens-diff p {
  margin: 8px 0 4px;
  color: var(--jp-ui-font-color2);
}
.shapelens-diff pre {
  margin: 0;
  font: var(--jp-code-font-size) / 1.6 var(--jp-code-font-family);
}
.shapelens-diff :is(del, ins) {
  display: block;
  padding: 1px 10px;
  text-decoration: none;
  white-space: pre-wrap;
}
.shapelens-diff del {
  background: rgb(208 79 0 / 18%);
}
.shapelens-diff ins {
  background: rgb(0 135 95 / 20%);
}
.shapelens-diff del::before {
  content: "− ";
}
.shapelens-diff ins::before {
  content: "+ ";
}

/* In a reopened notebook this output would say "model not found". */
.shapelens-widget-output:not(:has(.shapelens-controls)) {
  display: none;
}
`,""]),t.d(n,{},{A:s})},314(e){e.exports=function(e){var n=[];return n.toString=function(){return this.map(function(n){var t="",r=void 0!==n[5];return n[4]&&(t+="@supports (".concat(n[4],") {")),n[2]&&(t+="@media ".concat(n[2]," {")),r&&(t+="@layer".concat(n[5].length>0?" ".concat(n[5]):""," {")),t+=e(n),r&&(t+="}"),n[2]&&(t+="}"),n[4]&&(t+="}"),t}).join("")},n.i=function(e,t,r,o,a){"string"==typeof e&&(e=[[null,e,void 0]]);var s={};if(r)for(var i=0;i<this.length;i++){var p=this[i][0];null!=p&&(s[p]=!0)}for(var c=0;c<e.length;c++){var l=[].concat(e[c]);r&&s[l[0]]||(void 0!==a&&(void 0===l[5]||(l[1]="@layer".concat(l[5].length>0?" ".concat(l[5]):""," {").concat(l[1],"}")),l[5]=a),t&&(l[2]&&(l[1]="@media ".concat(l[2]," {").concat(l[1],"}")),l[2]=t),o&&(l[4]?(l[1]="@supports (".concat(l[4],") {").concat(l[1],"}"),l[4]=o):l[4]="".concat(o)),n.push(l))}},n}},601(e){e.exports=function(e){return e[1]}},72(e){var n=[];function t(e){for(var t=-1,r=0;r<n.length;r++)if(n[r].identifier===e){t=r;break}return t}function r(e,r){for(var o={},a=[],s=0;s<e.length;s++){var i=e[s],p=r.base?i[0]+r.base:i[0],c=o[p]||0,l="".concat(p," ").concat(c);o[p]=c+1;var u=t(l),d={css:i[1],media:i[2],sourceMap:i[3],supports:i[4],layer:i[5]};if(-1!==u)n[u].references++,n[u].updater(d);else{var f=function(e,n){var t=n.domAPI(n);return t.update(e),function(n){n?(n.css!==e.css||n.media!==e.media||n.sourceMap!==e.sourceMap||n.supports!==e.supports||n.layer!==e.layer)&&t.update(e=n):t.remove()}}(d,r);r.byIndex=s,n.splice(s,0,{identifier:l,updater:f,references:1})}a.push(l)}return a}e.exports=function(e,o){var a=r(e=e||[],o=o||{});return function(e){e=e||[];for(var s=0;s<a.length;s++){var i=t(a[s]);n[i].references--}for(var p=r(e,o),c=0;c<a.length;c++){var l=t(a[c]);0===n[l].references&&(n[l].updater(),n.splice(l,1))}a=p}}},659(e){var n={};e.exports=function(e,t){var r=function(e){if(void 0===n[e]){var t=document.querySelector(e);if(window.HTMLIFrameElement&&t instanceof window.HTMLIFrameElement)try{t=t.contentDocument.head}catch(e){t=null}n[e]=t}return n[e]}(e);if(!r)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");r.appendChild(t)}},540(e){e.exports=function(e){var n=document.createElement("style");return e.setAttributes(n,e.attributes),e.insert(n,e.options),n}},56(e,n,t){e.exports=function(e){var n=t.nc;n&&e.setAttribute("nonce",n)}},825(e){e.exports=function(e){if("u"<typeof document)return{update:function(){},remove:function(){}};var n=e.insertStyleElement(e);return{update:function(t){var r,o,a;r="",t.supports&&(r+="@supports (".concat(t.supports,") {")),t.media&&(r+="@media ".concat(t.media," {")),(o=void 0!==t.layer)&&(r+="@layer".concat(t.layer.length>0?" ".concat(t.layer):""," {")),r+=t.css,o&&(r+="}"),t.media&&(r+="}"),t.supports&&(r+="}"),(a=t.sourceMap)&&"u">typeof btoa&&(r+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(a))))," */")),e.styleTagTransform(r,n,e.options)},remove:function(){var e;null===(e=n).parentNode||e.parentNode.removeChild(e)}}}},113(e){e.exports=function(e,n){if(n.styleSheet)n.styleSheet.cssText=e;else{for(;n.firstChild;)n.removeChild(n.firstChild);n.appendChild(document.createTextNode(e))}}},264(e,n,t){var r=t(72),o=t.n(r),a=t(825),s=t.n(a),i=t(659),p=t.n(i),c=t(56),l=t.n(c),u=t(540),d=t.n(u),f=t(113),h=t.n(f),v=t(247),m={};m.styleTagTransform=h(),m.setAttributes=l(),m.insert=p().bind(null,"head"),m.domAPI=s(),m.insertStyleElement=d(),o()(v.A,m),v.A&&v.A.locals&&v.A.locals}}]);