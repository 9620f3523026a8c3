# A record of OGC API Records, or a STAC item or collection. Its fields are those of iso-19139.yml.
name: esx-records-and-stac
version: 1
applicability_xpath: "boolean(self::json[id][type = 'Feature' or type = 'Collection' or extent])"
namespaces: {}
index:
  dynamic_mapping: true  # for the fields that plugins add
defaults:
  keyword: &keyword { type: keyword }
  date: &date { type: date }
  words: &words { type: text, fields: { raw: { type: keyword } } }
# A collection has at its top what a feature has in `properties`. An open end of time is ".." or null.
mappings:
  id:
    xpath: "id"
    identifier: true
    properties: *keyword
  title:
    xpath: "((properties/title | title)[normalize-space()], self::json[stac_version]/id)[1]"
    properties: *words
  abstract:
    xpath: "(properties/description | description)[1]"
  keywords:
    xpath: "properties/keywords | keywords | properties/platform | properties/constellation | properties/mission | properties/instruments | properties/themes[not(contains(scheme, 'TopicCategory'))]/concepts/*[self::id or self::title]"
    as_list: true
    properties: *words
  topics:
    xpath: "properties/themes[contains(scheme, 'TopicCategory')]/concepts/id"
    as_list: true
    properties: *keyword
  type:
    xpath: "(properties/type[normalize-space()], type)[1]"
    properties: *keyword
  language:
    xpath: "(properties/language/code | properties/language[not(*)])[1]"
    properties: *keyword
  parent:
    xpath: "collection"
    properties: *keyword
  formats:
    xpath: "properties/formats[not(*)] | properties/formats/name | properties/formats/mediaType | assets/*/type"
    as_list: true
    properties: *keyword
  rights:
    xpath: "properties/license | properties/rights | license"
    as_list: true
  date:
    xpath: "(properties/datetime | time/date | time/timestamp)[normalize-space()][1]"
    properties: *date
  created:
    xpath: "(properties/created | created)[1]"
    properties: *date
  published:
    xpath: "(properties/published | published)[1]"
    properties: *date
  modified:
    xpath: "(properties/updated | updated)[1]"
    properties: *date
  time_start:
    xpath: "(properties/start_datetime[normalize-space()], time/interval[1][not(*)], time/interval[1]/item[1], extent/temporal/interval[1]/item[1], properties/datetime, time/timestamp, time/date)[1][. != '..']"
    properties: *date
  time_end:
    xpath: "(properties/end_datetime[normalize-space()], time/interval[2][not(*)], time/interval[1]/item[2], extent/temporal/interval[1]/item[2], properties/datetime, time/timestamp, time/date)[1][. != '..']"
    properties: *date
  contacts:
    xpath: "properties/contacts | properties/providers | providers"
    as_list: true
    children:
      name:
        xpath: "self::contacts/name"
        properties: *words
      organisation:
        xpath: "organization | self::providers/name"
        properties: *words
      email:
        xpath: "emails/value"
        properties: *keyword
      role:
        xpath: "roles"
        properties: *keyword
  # Not the links by which the API itself is browsed.
  links:
    xpath: "(links[not(rel and contains(' self root parent child collection item items alternate next prev ', concat(' ', rel, ' ')))] | assets/*)[normalize-space(href)]"
    as_list: true
    children:
      url:
        xpath: "href"
        properties: *keyword
      name:
        xpath: "(title, name)[1]"
      description:
        xpath: "description"
      protocol:
        xpath: "(protocol, type)[1]"
        properties: *keyword
  location:
    xpath: "geojson"
    bounding_boxes: true
