# Dublin Core, as csw:Record or in any other wrapper. Its fields are those of iso-19139.yml.
name: esx-dublin-core
version: 1
applicability_xpath: "boolean(dc:* | dct:*)"
namespaces:
  dc: http://purl.org/dc/elements/1.1/
  dct: http://purl.org/dc/terms/
index:
  dynamic_mapping: true  # for the fields that plugins add
defaults:
  keyword: &keyword { type: keyword }
  date: &date { type: date }
  words: &words { type: text, fields: { raw: { type: keyword } } }
mappings:
  id:
    xpath: "(dc:identifier | dct:identifier)[normalize-space()][1]"
    identifier: true
    properties: *keyword
  title:
    xpath: "(dc:title | dct:title)[normalize-space()][1]"
    properties: *words
  abstract:
    xpath: "(dct:abstract[normalize-space()], (dc:description | dct:description)[normalize-space()])[1]"
  keywords:
    xpath: "dc:subject | dct:subject"
    as_list: true
    properties: *words
  type:
    xpath: "dc:type[1]"
    properties: *keyword
  language:
    xpath: "dc:language[1]"
    properties: *keyword
  parent:
    xpath: "dct:isPartOf[1]"
    properties: *keyword
  formats:
    xpath: "dc:format"
    as_list: true
    properties: *keyword
  rights:
    xpath: "dc:rights | dct:accessRights | dct:license"
    as_list: true
  lineage:
    xpath: "dc:source"
  date:
    xpath: "dc:date[1]"
    properties: *date
  created:
    xpath: "dct:created[1]"
    properties: *date
  published:
    xpath: "dct:issued[1]"
    properties: *date
  modified:
    xpath: "dct:modified[1]"
    properties: *date
  contacts:
    xpath: "(dc:creator | dc:publisher | dc:contributor)[normalize-space()]"
    as_list: true
    children:
      name:
        xpath: "."
        properties: *words
      role:
        xpath: "local-name()"
        properties: *keyword
  links:
    xpath: "(dct:references | dc:URI | dc:relation[contains(., '://')])[normalize-space()]"
    as_list: true
    children:
      url:
        xpath: "."
        properties: *keyword
      name:
        xpath: "@name"
      description:
        xpath: "@description"
      protocol:
        xpath: "(@protocol | @scheme)[1]"
        properties: *keyword
  location:
    xpath: "*:BoundingBox | *:WGS84BoundingBox"
    bounding_boxes: true
