# ISO 19115-3: mdb:MD_Metadata. Its fields are those of iso-19139.yml.
name: esx-iso-19115-3
version: 1
# Each edition of the standard has other namespaces, so elements are matched by name alone.
applicability_xpath: "contains(namespace-uri(), '/19115/-3/mdb/') or contains(namespace-uri(), '/19115/-1/mdb/')"
namespaces: {}
# The standard makes the identifier optional.
generate_id: true
index:
  dynamic_mapping: true  # for the fields that plugins add
defaults:
  keyword: &keyword { type: keyword }
  date: &date { type: date }
  words: &words { type: text, fields: { raw: { type: keyword } } }
# `*[1]` is a property's gco:CharacterString or gcx:Anchor, without the translations after it.
mappings:
  id:
    xpath: "*:metadataIdentifier/*/*:code/*[1]"
    identifier: true
    properties: *keyword
  title:
    xpath: "(*:identificationInfo/*/*:citation/*/*:title/*[1])[1]"
    properties: *words
  abstract:
    xpath: "(*:identificationInfo/*/*:abstract/*[1])[1]"
  purpose:
    xpath: "*:identificationInfo/*/*:purpose/*[1]"
  keywords:
    xpath: "*:identificationInfo/*/*:descriptiveKeywords/*/*:keyword/*[1]"
    as_list: true
    properties: *words
  translations:
    xpath: ".//*:LocalisedCharacterString"
    as_list: true
  topics:
    xpath: "*:identificationInfo/*/*:topicCategory/*"
    as_list: true
    properties: *keyword
  type:
    xpath: "(*:metadataScope/*/*:resourceScope/*/@codeListValue)[1]"
    properties: *keyword
  language:
    xpath: "(*:defaultLocale/*/*:language/*/@codeListValue)[1]"
    properties: *keyword
  parent:
    xpath: "(*:parentMetadata/@uuidref | *:parentMetadata/*/*:identifier/*/*:code/*[1])[1]"
    properties: *keyword
  formats:
    xpath: "*:distributionInfo//*:formatSpecificationCitation/*/*:title/*[1]"
    as_list: true
    properties: *keyword
  rights:
    xpath: "*:identificationInfo/*/*:resourceConstraints/*/(*:useLimitation | *:otherConstraints | *:reference/*/*:title)/*[1]"
    as_list: true
  lineage:
    xpath: "*:resourceLineage/*/*:statement/*[1]"
  date:
    xpath: "(*:identificationInfo/*/*:citation/*/*:date/*/*:date)[normalize-space()][1]"
    properties: *date
  created:
    xpath: "(*:identificationInfo/*/*:citation/*/*:date/*[*:dateType/*/@codeListValue = 'creation']/*:date)[normalize-space()][1]"
    properties: *date
  published:
    xpath: "(*:identificationInfo/*/*:citation/*/*:date/*[*:dateType/*/@codeListValue = 'publication']/*:date)[normalize-space()][1]"
    properties: *date
  # A record may list its changes in any order. As texts, ISO dates sort by time.
  # `max` is slow, so a single date does without it.
  revised:
    xpath: >-
      if ((*:identificationInfo/*/*:citation/*/*:date/*[*:dateType/*[@codeListValue = 'revision' or @codeListValue = 'lastUpdate']]/*:date)[2])
      then max(*:identificationInfo/*/*:citation/*/*:date/*[*:dateType/*[@codeListValue = 'revision' or @codeListValue = 'lastUpdate']]/*:date/normalize-space())
      else *:identificationInfo/*/*:citation/*/*:date/*[*:dateType/*[@codeListValue = 'revision' or @codeListValue = 'lastUpdate']]/*:date
    properties: *date
  modified:
    xpath: >-
      if (*:dateInfo[2])
      then max(*:dateInfo/*[not(contains(' nextUpdate expiry validityExpires ', concat(' ', *:dateType/*/@codeListValue, ' ')))]/*:date/normalize-space())
      else *:dateInfo/*/*:date
    properties: *date
  time_start:
    xpath: "*:identificationInfo/*/*:extent/*/*:temporalElement/*/*:extent/*/(*:beginPosition | *:begin/*/*:timePosition | *:timePosition)"
    properties: *date
  time_end:
    xpath: "*:identificationInfo/*/*:extent/*/*:temporalElement/*/*:extent/*/(*:endPosition | *:end/*/*:timePosition | *:timePosition)"
    properties: *date
  contacts:
    xpath: "*:contact/*/*:party/* | *:identificationInfo/*/(*:pointOfContact | *:citation/*/*:citedResponsibleParty)/*/*:party/*"
    as_list: true
    children:
      name:
        xpath: "(self::*:CI_Individual | *:individual/*)/*:name/*[1]"
        properties: *words
      organisation:
        xpath: "self::*:CI_Organisation/*:name/*[1]"
        properties: *words
      email:
        xpath: ".//*:electronicMailAddress/*[1]"
        properties: *keyword
      role:
        xpath: "../../*:role/*/@codeListValue"
        properties: *keyword
  links:
    xpath: "(*:distributionInfo//*:onLine/* | *:identificationInfo/*/*:containsOperations/*/*:connectPoint/*)[normalize-space(*:linkage)]"
    as_list: true
    children:
      url:
        xpath: "*:linkage/*[1]"
        properties: *keyword
      name:
        xpath: "*:name/*[1]"
      description:
        xpath: "*:description/*[1]"
      protocol:
        xpath: "*:protocol/*[1]"
        properties: *keyword
  # An extent whose extentTypeCode is false is an area that the data leaves out.
  location:
    xpath: "*:identificationInfo//*:geographicElement/*[not(*:extentTypeCode[normalize-space() = 'false' or normalize-space() = '0'])]"
    bounding_boxes: true
